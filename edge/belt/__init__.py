"""Step 2: where the belt is, and which fruit is which."""
