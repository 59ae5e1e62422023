"""A trade's terms, as its columns and side tables give them."""
