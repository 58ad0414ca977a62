"""Reads the values of typed columns, however people spell them, and never changes one."""
