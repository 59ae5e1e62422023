"""Processes that compile kernels into the cache. Within one process, a runtime compiles them in turn."""

from __future__ import annotations

import json
import os
import sys
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from riskcl.kernels.device.description import Device

Recipe = tuple[str, str]  # a program's source and options
_MOST_PROCESSES = 4  # they open the device in turn, so more would start too late to help
_RECIPES_EACH = 3  # at least: starting a process takes as long as compiling two


def process_on(device: Device, module: str) -> dict[str, Any]:
    """`Popen`'s arguments, for a module whose own argument is the device."""
    return {
        "args": [sys.executable, "-P", "-m", module, json.dumps(asdict(device))],
        "env": {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        "text": True,
        "errors": "replace",
    }


class Compilers:
    """They only save time: what they fail to cache, or have not begun, its user compiles."""

    def __init__(self, device: Device) -> None:
        self._device, self._lock = device, threading.Lock()
        self._waiting: list[Recipe] = []
        self._begun: dict[Recipe, threading.Event] = {}

    def start(self, recipes: Collection[Recipe]) -> None:
        with self._lock:
            self._waiting = sorted(recipes, key=lambda recipe: len(recipe[0]))  # the longest is taken first
        for _ in range(min(len(recipes) // _RECIPES_EACH, (os.cpu_count() or 1) - 1, _MOST_PROCESSES)):
            threading.Thread(target=self._serve, daemon=True).start()

    def claim(self, recipe: Recipe) -> None:
        """Before building it. Waits if a process is at work on it."""
        with self._lock:
            self._waiting = [other for other in self._waiting if other != recipe]
            done = self._begun.pop(recipe, None)
        if done:
            done.wait()

    def _serve(self) -> None:
        """Gives one process a recipe each time that it prints a line. It ends when its input closes."""
        done, arguments = threading.Event(), process_on(self._device, "riskcl.kernels.device.compiler")
        with suppress(OSError), Popen(**arguments, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as process:
            for _ in process.stdout or ():
                with self._lock:
                    done.set()
                    if not self._waiting:
                        break
                    recipe = self._waiting.pop()
                    done = self._begun[recipe] = threading.Event()
                print(json.dumps(recipe), file=process.stdin, flush=True)
        done.set()
