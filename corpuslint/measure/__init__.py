"""Scheduling: decoder children, their supervision, batching and Dask."""
