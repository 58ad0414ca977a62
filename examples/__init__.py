"""Deployable pipelines, one to a folder."""
