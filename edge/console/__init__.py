"""The operator's screen, and the JSON API, metrics and health check behind it."""
