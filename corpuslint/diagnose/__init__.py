"""Answering "is it my data?": before training from its command, and after a crash from its log."""
