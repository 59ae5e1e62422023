"""Tables in CSV, Parquet and xlsx files."""
