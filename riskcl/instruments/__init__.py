"""Products: their columns, and how their terms resolve to legs."""
