"""Objects as a handler sees them: pinned reads and guarded writes."""
