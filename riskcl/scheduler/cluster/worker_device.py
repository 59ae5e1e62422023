"""Which device a Dask worker prices on."""

from __future__ import annotations

import errno
import itertools
import os
import socket
from collections.abc import Sequence

from riskcl.errors import RunError
from riskcl.kernels.device.description import Device, Precision

own_device: Device | None = None  # set in the workers that riskcl starts; any other chooses for itself


def take_device(wanted: str, precision: Precision) -> tuple[Device, socket.socket | None]:
    """With any claim on it, which lasts until it is closed."""
    from riskcl.kernels.device.choice import choose_devices, is_wanted  # which the driver does without

    if own_device is None:
        return claim_one(choose_devices(wanted, precision))
    if not is_wanted(own_device, wanted.lower()):
        raise RunError(f"it has {own_device}, and the job asks for the device {wanted!r}")
    if precision == "double" and not own_device.has_double:
        raise RunError(f"{own_device} has no float64")
    return own_device, None


def claim_one(devices: Sequence[Device]) -> tuple[Device, socket.socket | None]:
    """The first of those that the fewest workers of this host have taken.

    dask-cuda shows each worker all the GPUs in a rotated order, so a GPU is known by its entry in
    CUDA_VISIBLE_DEVICES. A claim is a name in Linux's abstract namespace: it needs no file, takes no
    connection, and ends with its process.
    """
    if len(devices) == 1:
        return devices[0], None
    visible = [name.strip() for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")]
    names = visible if len(visible) == len(devices) else map(str, range(len(devices)))
    named, claim = list(zip(devices, names, strict=True)), socket.socket(socket.AF_UNIX)
    for sharers in itertools.count():
        for device, name in named:
            try:
                claim.bind(f"\0riskcl-gpu-{name}-{sharers}")
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    continue
            return device, claim
    raise AssertionError
