"""Thumbnails that come and go with their originals, in the same bucket."""
