"""How names are quoted, and the curves that are built from their quotes."""
