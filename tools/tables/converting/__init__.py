"""Converting a grid into a typed Parquet file, once for each version of its source."""
