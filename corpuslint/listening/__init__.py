"""Matching speech to text with a small model that the corpus teaches. It knows arrays, and no rows or files.

docs/listening.md describes the method.
"""
