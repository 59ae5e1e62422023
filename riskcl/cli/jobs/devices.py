from __future__ import annotations

from dataclasses import asdict

import click

from riskcl.cli.output import json_option, print_json
from riskcl.errors import RunError


@click.command("devices", short_help="List the OpenCL devices, and test each.")
@json_option
def command(as_json: bool) -> None:
    """List the OpenCL devices, with each one's self-test."""
    from riskcl.kernels.device.choice import INSTALL_ADVICE, all_devices
    from riskcl.units import byte_size

    devices = all_devices()
    if as_json:
        print_json([asdict(device) for device in devices])
    for device in [] if as_json else devices:
        precisions = "single and double" if device.has_double else "single"
        outcome = f"passed at vector width {device.width}" if device.usable else "set aside"
        kind = "GPU" if device.is_gpu else "CPU"
        click.echo(f"{device}\n  {kind}, {byte_size(device.memory)}, {precisions} precision")
        click.echo(f"  self-test: {'; '.join(filter(None, [outcome, device.problem]))}")
    if not any(device.usable for device in devices):
        raise RunError(f"there is no usable OpenCL device.\n{INSTALL_ADVICE}")
