"""The ways from a bucket to whatever is wired to it."""
