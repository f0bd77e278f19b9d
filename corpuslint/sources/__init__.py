"""The bytes at a location."""
