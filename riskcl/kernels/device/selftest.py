"""The known-answer test of a device. It runs in a subprocess, since a faulty runtime may crash."""

from __future__ import annotations

import json
import math
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from riskcl import cache as disk
from riskcl.kernels.device.compilers import process_on
from riskcl.kernels.device.description import DTYPES, Device, Precision
from riskcl.kernels.device.runtime import PRELUDE, Runtime
from riskcl.kernels.source import kernel_source

TIME_LIMIT = 180  # seconds: compiling on a busy machine is slow, and only a hang takes longer
_TOLERANCES = {"single": 1e-6, "double": 1e-13}
_FUNCTIONS: dict[str, Callable[[float], float]] = {
    "fast_exp": math.exp,
    "exp2": math.exp2,
    "exp": math.exp,
    "expm1": math.expm1,
    "fast_log": lambda x: math.log(abs(x)),
    "log": lambda x: math.log(abs(x)),
    "fast_reciprocal": lambda x: 1 / x,
    "fast_sqrt": lambda x: math.sqrt(abs(x)),
    "normal_cdf": lambda x: math.erfc(-x / math.sqrt(2)) / 2,
    "erfc": math.erfc,
    "fmax": lambda x: max(x, 0),
    "select": lambda x: x if x > 1 else -x,
    "fma": lambda x: x * x + x,
}


@cache
def self_tested(device: Device) -> Device:
    """The device at the widest vector width that passes, or set aside with the reason."""
    key = f"self-test\n{device}\n{device.width}\n{_processor()}\n{kernel_source(*PRELUDE, 'selftest.cl')}"
    if passed := disk.load(key):
        return replace(device, **json.loads(passed))
    width, first_problem = device.width, ""
    while width:
        problem = _try_in_subprocess(replace(device, width=width))
        if not problem:
            note = first_problem and f"narrowed from width {device.width}, where {first_problem}"
            disk.store(key, json.dumps({"width": width, "problem": note}).encode())
            return replace(device, width=width, problem=note)
        first_problem, width = first_problem or problem, width // 2
    return replace(device, usable=False, problem=f"its self-test failed at every width: {first_problem}")


def _processor() -> str:
    """A home folder may be shared by hosts whose CPUs a runtime names alike."""
    features = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
    return " ".join(name for name, present in features.items() if present)


def _try_in_subprocess(device: Device) -> str:
    try:
        done = subprocess.run(**process_on(device, __name__), capture_output=True, timeout=TIME_LIMIT)
    except subprocess.TimeoutExpired:
        return f"it gave no answer in {TIME_LIMIT} s"
    if done.returncode == 0:
        return done.stdout.strip()
    lines = [line.strip() for line in done.stderr.splitlines() if line.strip()]
    cause = next((line for line in reversed(lines) if "error" in line.lower()), "".join(lines[-1:]))
    if done.returncode < 0:
        return f"it crashed ({signal.Signals(-done.returncode).name}) {cause}".strip()
    return cause or f"it exited with status {done.returncode}"


def wrong_answer(runtime: Runtime, precision: Precision) -> str:
    """The first answer that the device gets wrong, or nothing."""
    width, group = runtime.device.width_in(precision), runtime.group
    dtype, count = DTYPES[precision], width * group
    inputs = (3 * np.sin(np.arange(count) + 0.3)).astype(np.float32).astype(dtype)
    source, rows = kernel_source("selftest.cl"), len(_FUNCTIONS) + 1
    kernel = runtime.kernel("known_answers", source, precision, precision, width, GROUP=group, ANSWERS=rows)
    answers, sums = runtime.scratch("answers", rows * inputs.nbytes), runtime.scratch("sums", 8 * count)
    runtime.launch(kernel, (group,), (group,), runtime.upload(inputs), answers, sums)
    expected = {name: [function(x) for x in inputs.tolist()] for name, function in _FUNCTIONS.items()}
    expected["least"] = np.repeat(inputs.reshape(group, width).min(axis=1), width).tolist()
    expected["sum"] = inputs.tolist()
    results = [*runtime.download(answers, (rows, count), dtype), runtime.download_sums(sums, 1, count)[0]]
    for (name, right), result in zip(expected.items(), results, strict=True):
        tolerance = 1e-9 if name == "sum" else _TOLERANCES[precision]
        if (wrong := ~np.isclose(result, right, rtol=tolerance, atol=tolerance)).any():
            at = int(np.argmax(wrong))
            return f"{precision} {name}({inputs[at]:.6g}) gave {result[at]:.9g}, not {right[at]:.9g}"
    return ""


def _main() -> None:
    runtime = Runtime(Device(**json.loads(sys.argv[1])))
    with runtime.in_use():
        wrong = wrong_answer(runtime, "single")
        print(wrong or (wrong_answer(runtime, "double") if runtime.device.has_double else ""))


if __name__ == "__main__":
    _main()
