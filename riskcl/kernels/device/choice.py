"""Choosing devices. None is used before it has passed its self-test."""

from __future__ import annotations

from dataclasses import replace

import pyopencl as cl

from riskcl.errors import InputError, RunError
from riskcl.kernels.device.description import Device, Precision
from riskcl.kernels.device.platforms import opencl_devices
from riskcl.kernels.device.selftest import self_tested

INSTALL_ADVICE = (
    "For a GPU, install its vendor's driver with OpenCL. For the CPU, install the system's PoCL:\n"
    "  sudo apt install pocl-opencl-icd        (Debian, Ubuntu; elsewhere: conda install -c conda-forge pocl)"
)
_GPU_WIDTH = 4  # one 16-byte load


def _described(index: int, device: cl.Device) -> Device:
    is_gpu = not device.type & cl.device_type.CPU
    native = device.native_vector_width_float
    return Device(
        index=index,
        name=device.name.strip(),
        platform=device.platform.name.strip(),
        driver=device.driver_version.strip(),
        is_gpu=is_gpu,
        has_double="cl_khr_fp64" in device.extensions,
        memory=device.global_mem_size,
        width=_GPU_WIDTH if is_gpu else native if native in (1, 2, 4, 8, 16) else 4,
        local_memory=device.local_mem_size,
        is_integrated=is_gpu and bool(device.host_unified_memory),
    )


def _untested() -> list[Device]:
    return [_described(index, device) for index, device in enumerate(opencl_devices())]


def all_devices() -> list[Device]:
    """Every GPU, and the CPU under the runtime that a run would use, each with its self-test's outcome."""
    found = _untested()
    cpus = [device for device in found if not device.is_gpu]
    usable = next((device for device in cpus if self_tested(device).usable), None)
    listed = [*(device for device in found if device.is_gpu), *([usable] if usable else cpus[:1])]
    return [self_tested(device) for device in listed]


def choose_devices(wanted: str = "auto", precision: Precision = "single") -> list[Device]:
    """The usable GPUs that `wanted` (auto, gpu, cpu, or part of a name) selects, or else one CPU."""
    found = _untested()
    if not found:
        raise RunError(f"there is no OpenCL device.\n{INSTALL_ADVICE}")
    matching = [device for device in found if is_wanted(device, wanted.lower())]
    if not matching:
        listed = "".join(f"\n  {device}" for device in found)
        raise InputError(f"no OpenCL device matches {wanted!r}. This machine has:{listed}\n{INSTALL_ADVICE}")
    tried: list[Device] = []

    def checked(device: Device) -> Device:
        if precision == "double" and not device.has_double:
            device = replace(device, usable=False, problem='it has no float64; use precision = "single"')
        else:
            device = self_tested(device)
        tried.append(device)
        return device

    gpus = [device for device in map(checked, (d for d in matching if d.is_gpu)) if device.usable]
    if gpus:
        # An integrated GPU reports the host's memory as its own, and would only hold up a discrete one.
        gpus = [device for device in gpus if not device.is_integrated] or gpus
        # One card may be listed under two runtimes, so only one runtime is used.
        platform = max(gpus, key=lambda device: device.memory).platform
        return [device for device in gpus if device.platform == platform]
    for device in map(checked, (d for d in matching if not d.is_gpu)):
        if device.usable:
            skipped = "; ".join(f"{other} was set aside: {other.problem}" for other in tried if other.is_gpu)
            return [replace(device, problem=skipped or device.problem)]
    reasons = "".join(f"\n  {device}: {device.problem}" for device in tried)
    raise RunError(f"no OpenCL device is usable:{reasons}\n{INSTALL_ADVICE}")


def is_wanted(device: Device, wanted: str) -> bool:
    if wanted in ("auto", "gpu", "cpu"):
        return wanted == "auto" or device.is_gpu == (wanted == "gpu")
    return wanted in str(device).lower()
