"""Hugging Face audio folders: a metadata file, with the audio beside or below it."""
