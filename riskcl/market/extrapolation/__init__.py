"""Curves that go on to an ultimate forward rate, at base and in every scenario."""
