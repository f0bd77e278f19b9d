"""Options, config files and trainer profiles."""
