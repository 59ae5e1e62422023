"""A job on paths: its netting sets, its tiles and its results."""
