"""A bundle's models put to work on pictures, for the belt and for photos alike."""
