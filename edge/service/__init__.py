"""The running line: builds its parts once, and takes each frame through them."""
