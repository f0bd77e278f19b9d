"""Manifests that are a table of named cells, and the dialects of each trainer on top of them."""
