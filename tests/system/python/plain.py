"""Producers and consumers of both protocols, written from the specifications with ctypes and the driver alone."""

import ctypes
import struct
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any

LEGACY = 1
CUDA = 2

_driver = ctypes.CDLL("libcuda.so.1")
_python = ctypes.PyDLL(None)
_python.PyCapsule_New.restype = ctypes.py_object
_python.PyCapsule_GetName.restype = c_char_p
_python.PyCapsule_GetPointer.restype = c_void_p
_NAMES = {True: (b"dltensor_versioned", b"used_dltensor_versioned"), False: (b"dltensor", b"used_dltensor")}


def call(name: str, *arguments: object) -> None:
    if code := getattr(_driver, name)(*arguments):
        raise RuntimeError(f"{name} gave {code}")


def start() -> bool:
    """Makes the primary context current, and tells whether the device is simulated."""
    context, name = c_void_p(), ctypes.create_string_buffer(100)
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuDeviceGetName", name, len(name), 0)
    return b"Simulated" in name.value


def new_stream() -> int:
    """One that does not wait for the legacy stream."""
    stream = c_void_p()
    call("cuStreamCreate", byref(stream), 1)
    return stream.value or 0


def is_busy(stream: int) -> bool:
    return bool(_driver.cuStreamQuery(c_void_p(stream)))


def follow(later: int, earlier: int) -> None:
    event = c_void_p()
    call("cuEventCreate", byref(event), 2)
    call("cuEventRecord", event, c_void_p(earlier))
    call("cuStreamWaitEvent", c_void_p(later), event, 0)
    call("cuEventDestroy_v2", event)


def queue_copy(to: int, source: int, floats: int, stream: int) -> None:
    call("cuMemcpyDtoDAsync_v2", c_uint64(to), c_uint64(source), c_size_t(4 * floats), c_void_p(stream))


def download(address: int, floats: int, stream: int) -> list[float]:
    host = (ctypes.c_float * floats)()
    call("cuMemcpyDtoHAsync_v2", host, c_uint64(address), c_size_t(4 * floats), c_void_p(stream))
    call("cuStreamSynchronize", c_void_p(stream))
    return list(host)


def upload(values: Sequence[float]) -> int:
    address, data = c_uint64(), struct.pack(f"{len(values)}f", *values)
    call("cuMemAlloc_v2", byref(address), c_size_t(len(data)))
    call("cuMemcpyHtoD_v2", address, data, c_size_t(len(data)))
    call("cuCtxSynchronize")
    return address.value


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


Deleter = ctypes.CFUNCTYPE(None, c_void_p)


class Legacy(ctypes.Structure):
    _fields_ = (("tensor", Tensor), ("context", c_void_p), ("deleter", Deleter))


class Versioned(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("context", c_void_p),
        ("deleter", Deleter),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


class Memory:
    """Floats whose values arrive by a copy that is still queued on `stream`."""

    def __init__(self, values: Sequence[float] = range(6), stream: int = LEGACY) -> None:
        source = upload(values)
        self.size, self.stream, self.address = len(values), stream, upload([-1] * len(values))
        queue_copy(self.address, source, self.size, stream)

    def values(self) -> list[float]:
        return download(self.address, self.size, self.stream)


class InterfaceProducer:
    def __init__(self, memory: Memory, **changes: object) -> None:
        self.__cuda_array_interface__ = {
            "shape": (memory.size,),
            "typestr": "<f4",
            "data": (memory.address, False),
            "version": 3,
            "stream": memory.stream,
        } | changes


class DLPackProducer:
    """It must outlive its tensors."""

    def __init__(self, memory: Memory, major: int = 1, flags: int = 0, device: int = CUDA, code: int = 2) -> None:
        self.memory, self.major, self.flags, self.device, self.code = memory, major, flags, device, code
        self.streams: list[int | None] = []
        self.deleted = 0
        self._deleter = Deleter(self._delete)
        self._structs: list[ctypes.Structure] = []

    def _delete(self, _: int) -> None:
        self.deleted += 1

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device, 0

    def __dlpack__(self, *, stream: int | None = None, **newer: object) -> object:
        if newer and self.major == 0:
            raise TypeError("unexpected keyword")
        self.streams.append(stream)
        follow(stream or LEGACY, self.memory.stream)
        shape = (c_int64 * 1)(self.memory.size)
        tensor = Tensor(self.memory.address - 256, (self.device, 0), 1, self.code, 32, 1, shape, None, 256)
        is_versioned = "max_version" in newer
        managed = Versioned((self.major, 0), None, self._deleter, self.flags, tensor)
        self._structs.append(managed if is_versioned else Legacy(tensor, None, self._deleter))
        return _python.PyCapsule_New(byref(self._structs[-1]), _NAMES[is_versioned][0], None)


class DLPackConsumer:
    def __init__(self, producer: Any, **keywords: object) -> None:
        capsule = ctypes.py_object(producer.__dlpack__(**keywords))
        self.is_versioned = _python.PyCapsule_GetName(capsule) == _NAMES[True][0]
        fresh, used = _NAMES[self.is_versioned]
        self._address = _python.PyCapsule_GetPointer(capsule, fresh)
        _python.PyCapsule_SetName(capsule, used)
        self.managed = (Versioned if self.is_versioned else Legacy).from_address(self._address)
        tensor = self.managed.tensor
        self.address = tensor.data + tensor.byte_offset
        self.device, self.type = tuple(tensor.device), (tensor.code, tensor.bits, tensor.lanes)
        self.shape, self.strides = tuple(tensor.shape[: tensor.ndim]), tuple(tensor.strides[: tensor.ndim])

    def close(self) -> None:
        """ctypes calls the deleter without the GIL."""
        self.managed.deleter(self._address)
