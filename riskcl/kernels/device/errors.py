"""What a device may raise. Whoever only handles these need not import OpenCL."""

from riskcl.errors import RunError


class DeviceError(RunError):
    """The device or its driver failed, and this process may not be able to use it again."""


class DeviceMemoryError(DeviceError):
    """The device has too little free memory for a launch."""


class DeviceResourceError(DeviceError):
    """Drivers say this of too little memory, and also of a kernel that has crashed."""
