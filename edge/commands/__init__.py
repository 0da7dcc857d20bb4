"""edge-grade's commands."""
