"""The classifier: its tables, formulas and stored form. It knows nothing of logs."""
