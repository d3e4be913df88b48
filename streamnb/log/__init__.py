"""One small interface over a log of bytes, and its back ends."""
