"""Questions put to a finished run on paths."""
