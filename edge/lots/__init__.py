"""Lots: what new fruit is graded under, its counts, and what people do with it."""
