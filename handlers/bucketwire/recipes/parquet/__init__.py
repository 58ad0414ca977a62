"""The recipe that converts records to Parquet."""
