"""The results file, which is also the checkpoint of a run while it is unfinished."""

FORMAT_VERSION = 2  # the newest that can be read
