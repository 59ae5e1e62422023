"""Legs, groups and issuers: plain data, with no OpenCL."""
