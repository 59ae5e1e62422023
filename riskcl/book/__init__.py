"""Legs and groups: plain data, with no OpenCL."""
