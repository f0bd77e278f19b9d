"""The forms in which corpora are stored: one module or folder recognises, reads and writes each."""
