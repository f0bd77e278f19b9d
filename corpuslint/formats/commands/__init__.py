"""The shell commands that a manifest may give in the place of a path."""
