"""Scheduler and worker processes: starting, joining and watching them."""
