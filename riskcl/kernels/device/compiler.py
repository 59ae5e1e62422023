"""The process that `Compilers` starts."""

from __future__ import annotations

import json
import sys

from riskcl.kernels.device.description import Device
from riskcl.kernels.device.runtime import Runtime

if __name__ == "__main__":
    runtime = Runtime(Device(**json.loads(sys.argv[1])))
    print(flush=True)
    for line in sys.stdin:
        source, options = json.loads(line)
        with runtime.in_use():
            runtime.compile((source, options))
        print(flush=True)
