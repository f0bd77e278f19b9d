"""What a run writes: Parquet tables, the summary, clean manifests and the rejected rows."""
