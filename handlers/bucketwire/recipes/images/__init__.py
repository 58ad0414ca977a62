"""The thumbnails recipe."""
