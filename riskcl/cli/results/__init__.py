"""Commands that read, check and compare results files."""
