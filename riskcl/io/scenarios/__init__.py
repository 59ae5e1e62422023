"""Files of scenarios, and of what they are drawn from."""
