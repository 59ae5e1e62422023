"""Finding, testing and running OpenCL devices."""

import os

# PyOpenCL's caches save nothing here, and it fails where they are damaged or cannot be written.
os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
