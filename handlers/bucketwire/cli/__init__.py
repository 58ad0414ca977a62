"""The `bucketwire` command."""
