"""Pictures and videos as files, and the geometry of boxes."""
