"""Corpora that have no manifest: the layout of a folder says which text belongs to which clip."""
