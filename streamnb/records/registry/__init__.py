"""Values behind a Schema Registry. Only `address` and `framing` load without the extra."""
