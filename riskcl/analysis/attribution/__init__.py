"""Why a book's value and risk moved between two runs."""
