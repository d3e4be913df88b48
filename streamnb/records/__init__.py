"""Users' bytes and files to rows, and predictions to bytes."""
