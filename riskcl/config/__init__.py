"""The config file: a module for each of its sections, and `job` for the whole."""
