"""A pipeline to practise operating on: it fails on any currency that it has no rate for."""
