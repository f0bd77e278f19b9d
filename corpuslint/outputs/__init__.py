"""What a run keeps on disk: spooled batches, evidence, the cache, and the output dir itself."""
