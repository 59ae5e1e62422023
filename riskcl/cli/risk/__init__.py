"""Commands that explain a run's risk."""
