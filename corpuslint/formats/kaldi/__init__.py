"""Kaldi data dirs. Imports nothing, because the decoder child loads `matrices` from here."""
