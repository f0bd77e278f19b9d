"""Containers, decoders and conversion. Runs in the decoder child, and knows no rule or threshold."""
