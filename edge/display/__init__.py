"""What an operator sees of the belt."""
