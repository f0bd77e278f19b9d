"""What `datasets` loads: audio folders with a metadata file, and datasets in Parquet or Arrow files."""
