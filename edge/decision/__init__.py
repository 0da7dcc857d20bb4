"""From evidence to one decision a fruit. Pure functions."""
