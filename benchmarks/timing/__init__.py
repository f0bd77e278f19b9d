"""The cases of speed.py."""
