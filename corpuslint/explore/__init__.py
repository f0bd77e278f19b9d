"""Working with a finished report: its worst rows, its audio, what-ifs and comparisons."""
