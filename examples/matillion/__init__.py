"""Matillion ETL loads each file, which then moves to success/ or failed/."""
