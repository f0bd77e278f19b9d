"""Showing a report: in a terminal, as a page, and in a notebook. Corpus text stays text in all of them."""
