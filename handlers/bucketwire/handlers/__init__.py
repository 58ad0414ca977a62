"""The kinds of handler, and the decorators that make them."""
