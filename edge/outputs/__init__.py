"""What the sorter and the plant are told. Each part is off until it is configured."""
