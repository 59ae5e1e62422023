"""A job run on each date of its history, and the tests of its VaR against what followed."""
