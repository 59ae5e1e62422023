"""Finding the OpenCL devices of this machine."""

from __future__ import annotations

import ctypes
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import pyopencl as cl

from riskcl.kernels.device.runtime_caches import runtimes_redirected

_WHEEL_VERSION = "OpenCL 3.0 PoCL 3.0-rc2  Linux, Release, RELOC, LLVM 14.0.6, SLEEF, DISTRO, POCL_DEBUG"
_WHEEL_TRIPLE_WORD, _WHEEL_CPU_WORD = 79, 80  # where that one binary's device record holds these two names
_LLVM_CPUS = {"avx512vl": b"skylake-avx512", "avx2": b"haswell"}  # by the flag that each needs, best first


@cache
def opencl_devices() -> tuple[cl.Device, ...]:
    """Every device of every platform, in an order that other processes on this machine share."""
    if os.environ.get("OCL_ICD_FILENAMES") == "":  # makes pyopencl's loader write past its table of runtimes
        del os.environ["OCL_ICD_FILENAMES"]
    _name_nvidia_driver()
    devices: list[cl.Device] = []
    with runtimes_redirected(), suppress(cl.Error):  # what the loader says when no runtime is installed
        if start := _unlocked("clGetPlatformIDs"):
            start(0, None, ctypes.byref(ctypes.c_uint()))
        for platform in cl.get_platforms():
            with suppress(cl.Error):  # a runtime without its hardware
                devices += platform.get_devices()
    for device in devices:
        if device.platform.version == _WHEEL_VERSION:
            _name_cpu_for_wheel(device)
    return tuple(dict.fromkeys(devices))  # two .icd files may name one runtime


def _unlocked(name: str) -> Any:
    """A function of PyOpenCL's loader, or None. PyOpenCL would hold the interpreter while a driver starts."""
    return getattr(ctypes.CDLL(cl._cl.__file__), name, None)


def context_on(device: cl.Device) -> cl.Context:
    if create := _unlocked("clCreateContext"):
        create.restype = ctypes.c_void_p
        if made := create(None, 1, ctypes.byref(ctypes.c_void_p(device.int_ptr)), None, None, None):
            return cl.Context.from_int_ptr(made, retain=False)
    return cl.Context([device])  # which also reports an error


def _name_nvidia_driver() -> None:
    """Containers often get NVIDIA's OpenCL library without the .icd file that tells the loader of it."""
    chosen = "OCL_ICD_VENDORS" in os.environ or "OCL_ICD_FILENAMES" in os.environ
    if (
        not chosen
        and Path("/dev/nvidiactl").exists()
        and not any(Path("/etc/OpenCL/vendors").glob("*nvidia*"))
    ):
        os.environ["OCL_ICD_FILENAMES"] = "libnvidia-opencl.so.1"


def _name_cpu_for_wheel(device: cl.Device) -> None:
    """Make the PoCL wheel compile for the CPU that its library of built-in functions was made for.

    Left alone, it cannot compile for a CPU newer than its LLVM, and on AMD's it makes each `fma` a function
    call. It has no setting for this, so the name in its device record is replaced.
    """
    record = (ctypes.c_char_p * (_WHEEL_CPU_WORD + 1)).from_address(device.int_ptr)
    flags = set(Path("/proc/cpuinfo").read_text().split())
    name = next((name for flag, name in _LLVM_CPUS.items() if flag in flags), None)
    expected = [b"x86_64-unknown-linux-gnu", device.version.partition("-linux-gnu-")[2].encode()]
    if name and record[_WHEEL_TRIPLE_WORD : _WHEEL_CPU_WORD + 1] == expected:
        record[_WHEEL_CPU_WORD] = name
