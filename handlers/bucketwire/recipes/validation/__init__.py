"""The validate recipe."""
