"""Lhotse's manifests and Shar folders, read and written without Lhotse."""
