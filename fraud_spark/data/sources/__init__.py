"""Opens Parquet, Delta, CSV and catalog tables, before any value is interpreted."""
