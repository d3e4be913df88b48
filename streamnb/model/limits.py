"""What a row may hold. Past any of these it is refused, and no count changes."""

MAX_ROW_BYTES = 4 * 1024 * 1024
MAX_DEPTH = 32
MAX_FIELDS = 50_000
MAX_NAME_LENGTH = 1_000
MAX_TOKENS = 250_000
MAX_CLASSES = 10_000
MAX_STORED_CLASSES = 65_535  # Merged models and shards can pass MAX_CLASSES together.
MAX_LABEL_LENGTH = 1_000

# These keep sums of squares and products of counts far from where float64 overflows.
MAX_NUMBER = 1e100
MAX_WEIGHT = 1e15
