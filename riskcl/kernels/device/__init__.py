"""Finding, testing and running OpenCL devices."""
