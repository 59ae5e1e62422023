"""Moving payments onto shared nodes, within a proven error bound."""
