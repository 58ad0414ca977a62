"""The delivery engine, and the drivers that feed it."""
