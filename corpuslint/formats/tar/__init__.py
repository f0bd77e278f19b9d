"""Tar shards: WebDataset, WeNet and NeMo tarred."""
