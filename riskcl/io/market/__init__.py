"""Files of market levels and their histories."""
