"""The Parquet log, from which everything else is derived."""
