"""Parquet and Arrow files whose rows hold audio, or name it."""
