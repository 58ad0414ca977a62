"""JSON under raw/ is checked against a schema and, side by side, turned into Parquet by Glue."""
