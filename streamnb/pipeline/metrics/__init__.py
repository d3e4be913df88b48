"""What workers tell the monitor, in the same transaction as the work itself."""
