"""From terms to dated payments, and from those to legs."""
