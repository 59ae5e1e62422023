"""One device's context, kernels and working memory."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import DTypeLike

from riskcl import cache
from riskcl.arrays import Array, Floats
from riskcl.kernels.device.compilers import Compilers, Recipe
from riskcl.kernels.device.description import Device, Precision
from riskcl.kernels.device.errors import DeviceError, DeviceMemoryError, DeviceResourceError
from riskcl.kernels.device.platforms import context_on, opencl_devices
from riskcl.kernels.device.queues import Queues
from riskcl.kernels.device.runtime_caches import check_pocl_files, note_new_pocl_files
from riskcl.kernels.source import kernel_source

Buffer = Any  # an OpenCL buffer, which other packages only pass around
Kernel = Any
PRELUDE = ("prelude/types.cl", "prelude/polynomials.cl", "prelude/math.cl", "prelude/sums.cl")
_HIGHEST_GRID = 65_535  # work-groups on the second axis, on NVIDIA
_BITS = {"single": 32, "double": 64}
_ERRORS: dict[int, type[DeviceError]] = {
    cl.status_code.MEM_OBJECT_ALLOCATION_FAILURE: DeviceMemoryError,
    cl.status_code.OUT_OF_HOST_MEMORY: DeviceMemoryError,
    cl.status_code.INVALID_BUFFER_SIZE: DeviceMemoryError,
    cl.status_code.OUT_OF_RESOURCES: DeviceResourceError,
}


class Runtime:
    """Use it inside `in_use()`: kernel objects are not thread-safe, and scratch buffers belong to a queue."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._device = opencl_devices()[device.index]
        self._is_pocl = "Portable Computing Language" in device.platform
        self._has_new_kernels = self._has_new_files = False
        if self._is_pocl:
            check_pocl_files()
        with self.uploading():
            self._context = context_on(self._device)
            self.queues, self._uploads = Queues(self._context, device.queues), cl.CommandQueue(self._context)
        self.group = min(128 if device.is_gpu else 8, 1 << self._device.max_work_group_size.bit_length() - 1)
        self.granule = self.group * device.width  # scenarios: every launch is a multiple of this
        lanes = 64 if device.is_gpu else device.width
        megahertz = max(self._device.max_clock_frequency, 1000)
        self.speed = (
            self._device.max_compute_units * lanes * megahertz * 1e6
        )  # multiply-adds a second, roughly
        wanted = max(2 << 30, device.memory // 8) if device.is_gpu else 128 << 20
        self.working_memory = min(self._device.max_mem_alloc_size, wanted // device.queues)  # of each queue
        # What a launch should keep its P&L within, between writing it and summing it.
        units = self._device.max_compute_units
        self.cache_bytes = self.working_memory if device.is_gpu else max(16, 2 * units) << 20
        self.build_seconds = 0.0  # by the queues' clock
        self._compilers = Compilers(device)
        self._programs: dict[Recipe, cl.Program] = {}
        self._kernels: dict[tuple[str, Recipe], Kernel] = {}
        self._launched: set[tuple[object, ...]] = set()  # kernels, each with the shape of a work-group
        self._pinned = threading.local()

    @property
    def _queue(self) -> cl.CommandQueue:
        return self.queues.own.commands

    @contextmanager
    def in_use(self, is_sharing: bool = False) -> Iterator[None]:
        """With `is_sharing`, other threads may launch during each `download`."""
        is_outermost = not self.queues.is_taken
        with self.queues.taken(is_sharing), self.uploading():
            try:
                yield
            finally:
                # Only at the end, since each call searches the whole cache.
                if self._has_new_files and is_outermost:
                    self._has_new_files = False
                    note_new_pocl_files()

    @contextmanager
    def uploading(self) -> Iterator[None]:
        """Enough for `upload` alone, which need not wait while another thread prices."""
        try:
            yield
        except cl.Error as error:
            kind = _ERRORS.get(error.code, DeviceError)
            error.args = (str(error),)  # its own record cannot be pickled, to be sent from a worker
            raise kind(f"{self.device.name}: {error}") from None

    def kernel(
        self, name: str, source: str, precision: Precision, stores: Precision, width: int, **constants: object
    ) -> Kernel:
        return self.kernel_of(name, self.recipe(source, precision, stores, width, **constants))

    def recipe(
        self, source: str, precision: Precision, stores: Precision, width: int, **constants: object
    ) -> Recipe:
        constants |= {"REAL_BITS": _BITS[precision], "STORE_BITS": _BITS[stores], "WIDTH": width}
        constants["HAS_DOUBLE"] = int(self.device.has_double)
        is_nvidia = "NVIDIA" in self.device.platform
        constants["NVIDIA" if is_nvidia else "GPU" if self.device.is_gpu else "CPU"] = 1
        options = [f"-D{constant}={value}" for constant, value in constants.items()]
        if is_nvidia and "REGISTERS" in constants:
            options.append(f"-cl-nv-maxrregcount={constants['REGISTERS']}")
        return source, " ".join(options)

    def kernel_of(self, name: str, recipe: Recipe) -> Kernel:
        if (name, recipe) not in self._kernels:
            self._kernels[name, recipe] = cl.Kernel(self._program(recipe), name)
        return self._kernels[name, recipe]

    def compile_ahead(self, passes: Iterable[Recipe]) -> None:
        """Have other processes `compile` those that are in no cache, while this one goes on."""
        unbuilt = set(passes).difference(self._programs)
        self._compilers.start([recipe for recipe in unbuilt if not cache.holds(self._cache_key(recipe))])

    def compile(self, recipe: Recipe) -> None:
        """Put a pass in the cache. PoCL compiles at a first launch, and with all zeros a pass has no work."""
        program, zeros = self._program(recipe), self.upload(np.zeros(64))
        for kernel in program.all_kernels() if self._is_pocl else ():
            for position in range(kernel.num_args):
                try:
                    kernel.set_arg(position, zeros)
                except cl.LogicError:
                    kernel.set_arg(position, np.int32(0))
            self.launch(kernel, (self.group, 1), (self.group, 1))
            self.download(zeros, (1,), np.uint8)

    def _program(self, recipe: Recipe) -> cl.Program:
        if recipe not in self._programs:
            started = self.queues.clock()
            self._compilers.claim(recipe)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", cl.CompilerWarning)
                self._programs[recipe] = self._build(*recipe)
            self.build_seconds += self.queues.clock() - started
        return self._programs[recipe]

    def _cache_key(self, recipe: Recipe) -> str:
        return "\n".join(["kernel", str(self.device), kernel_source(*PRELUDE), *recipe])

    def _build(self, source: str, options: str) -> cl.Program:
        key, source = self._cache_key((source, options)), f"{kernel_source(*PRELUDE)}\n{source}"
        if self._is_pocl:
            # PoCL has its own cache, and asking it for a binary would compile everything twice.
            # Without -w it counts its warnings on the user's stderr.
            program = cl.Program(self._context, source).build(f"{options} -w", cache_dir=False)
            if not cache.holds(key):
                cache.store(key, b"")
            return program
        if binary := cache.load(key):
            with suppress(cl.Error):  # a driver may refuse what another build of it made
                return cl.Program(self._context, [self._device], [binary]).build(options)
        program = cl.Program(self._context, source).build(options, cache_dir=False)
        cache.store(key, program.binaries[0])
        return program

    def launch(self, kernel: Kernel, size: Sequence[int], group: Sequence[int], *arguments: object) -> None:
        """Python integers are passed as `int`. A high grid is cut, so its kernel must use global ids."""
        for position, argument in enumerate(arguments):
            given = np.uintp(0) if argument is None else argument  # a null buffer, in any PyOpenCL
            if isinstance(given, cl.Buffer):
                kernel.set_arg(position, given)
            else:  # `set_arg` takes 100 times as long over a number, since it tries each other type first
                kernel._set_arg_buf(position, np.int32(given) if isinstance(given, int) else given)
        if not all(size):
            return
        if (shape := (kernel, *group)) not in self._launched:
            self._launched.add(shape)
            self._has_new_kernels = True
        if len(size) == 1 or size[1] <= _HIGHEST_GRID:
            cl.enqueue_nd_range_kernel(self._queue, kernel, tuple(size), tuple(group))
            return
        for row in range(0, size[1], _HIGHEST_GRID):
            part, offset = (size[0], min(_HIGHEST_GRID, size[1] - row), *size[2:]), (0, row, 0)[: len(size)]
            cl.enqueue_nd_range_kernel(self._queue, kernel, part, tuple(group), offset)

    def upload(self, array: Array, dtype: DTypeLike | None = None) -> Buffer:
        """A new buffer that holds a copy of the array."""
        array = np.ascontiguousarray(array, dtype)
        if array.nbytes and not self.device.is_gpu:  # a CPU's queue would wake its threads for each copy
            return cl.Buffer(
                self._context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=array
            )
        buffer = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, max(array.nbytes, 128))
        if array.nbytes:
            cl.enqueue_copy(self._uploads, buffer, array)
        return buffer

    def stage(self, name: str, array: Array, dtype: DTypeLike | None = None) -> Buffer:
        """The scratch buffer of that name, filled from the array, which must not change until a download."""
        array = np.ascontiguousarray(array, dtype)
        buffer = self.scratch(name, array.nbytes)
        if array.nbytes:
            # Without waiting, so that the host queues the next launches while the device works.
            self.queues.own.copies.append(cl.enqueue_copy(self._queue, buffer, array, is_blocking=False))
        return buffer

    def fill(self, buffer: Buffer, array: Array) -> Buffer:
        if array.nbytes:
            cl.enqueue_copy(self._queue, buffer, array)
        return buffer

    def scratch(self, name: str, size: int) -> Buffer:
        """A buffer of at least `size` bytes, which this queue's next request for that name may reuse."""
        scratch = self.queues.own.scratch
        if name not in scratch or scratch[name].size < size:
            scratch.pop(name, None)
            scratch[name] = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, max(int(size), 128))
        return scratch[name]

    def clear(self, buffer: Buffer, size: int) -> None:
        """Zero the first `size` bytes, a multiple of four."""
        cl.enqueue_fill_buffer(self._queue, buffer, np.uint32(0), 0, size)

    def free_scratch(self) -> None:
        for queue in self.queues.all:
            queue.scratch.clear()

    def download(self, buffer: Buffer, shape: tuple[int, ...], dtype: DTypeLike, reuse: str = "") -> Array:
        """With `reuse`, the array is pinned memory, which this thread's next such download overwrites."""
        array = self._pinned_array(reuse, shape, dtype) if reuse else np.empty(shape, dtype)
        if array.size:
            self.queues.make_way()
            cl.enqueue_copy(self._queue, array, buffer)
            self.queues.own.copies.clear()
            if self._is_pocl and self._has_new_kernels:  # it compiles at a first launch, which has now ended
                self._has_new_kernels, self._has_new_files = False, True
        return array

    def download_sums(self, buffer: Buffer, rows: int, length: int, reuse: str = "") -> Floats:
        if self.device.has_double:
            return self.download(buffer, (rows, length), np.float64, reuse)
        return self.download(buffer, (rows, 2, length), np.float32).sum(axis=1, dtype=np.float64)

    def _pinned_array(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        held = getattr(self._pinned, name, None)
        if held is None or len(held) < size:
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
            buffer = cl.Buffer(self._context, flags, max(size, 128))
            access = cl.map_flags.READ | cl.map_flags.WRITE
            held, _ = cl.enqueue_map_buffer(self._uploads, buffer, access, 0, (buffer.size,), np.uint8)
            setattr(self._pinned, name, held)
        return held[:size].view(dtype).reshape(shape)

    def padded(self, scenarios: int) -> int:
        return -(-scenarios // self.granule) * self.granule


_RUNTIMES: dict[Device, Runtime] = {}
_RUNTIMES_LOCK = threading.Lock()


def runtime_of(device: Device) -> Runtime:
    """This process's one runtime for the device."""
    with _RUNTIMES_LOCK:
        if device not in _RUNTIMES:
            _RUNTIMES[device] = Runtime(device)
        return _RUNTIMES[device]


def open_in_background(device: Device) -> None:
    """Start the device's context, which takes a GPU some tenths of a second. An error shows at first use."""
    pool = ThreadPoolExecutor(1)
    pool.submit(runtime_of, device)
    pool.shutdown(wait=False)
