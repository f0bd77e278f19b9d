"""Measurements that need a model or the whole corpus. Each is one folder, and nothing lists them."""
