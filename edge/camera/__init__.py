"""Where frames come from, and the thread that fetches them."""
