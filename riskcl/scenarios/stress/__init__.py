"""Named stresses: the user's own, the regulators', and moves of quotes or of the history."""
