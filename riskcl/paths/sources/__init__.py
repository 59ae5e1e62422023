"""Where paths come from: models that draw them, or a file."""
