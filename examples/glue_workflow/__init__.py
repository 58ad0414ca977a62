"""A Glue workflow with conditional triggers."""
