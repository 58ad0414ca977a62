"""JSON and CSV files as partitioned Parquet."""
