"""What config.yaml and other files that people type may hold, and the secrets beside them."""
