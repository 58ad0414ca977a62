"""Recipes that hand files to a job elsewhere, and follow each one until the job has ended."""
