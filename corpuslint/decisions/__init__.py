"""Decisions: their file, and finding the rows that they are about."""
