"""Capital by module, and the one scenario that stands for it."""
