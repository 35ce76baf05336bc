"""What bench.py and a worker say to each other, one line a message. native/ holds the C++ side.

A worker takes the folder of the inputs as its last argument. It starts its library, sends a greeting, and then answers
each request with its measurements, separated by semicolons. Or it answers "failed", and says why on standard error.
It ends instead if it has lost the device. A worker of the sweep is sent cases, and its values are a result's digest.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

FAILED = "failed"


@dataclass(frozen=True)
class Greeting:
    version: str
    workloads: list[str]

    def encode(self) -> str:
        return f"{self.version}|{' '.join(self.workloads)}"

    @staticmethod
    def decode(line: str) -> Greeting:
        version, workloads = line.split("|")
        return Greeting(version, workloads.split())


@dataclass(frozen=True)
class Input:
    """A row-major array that repeats the float32 values of a file. Each of them is exact in `dtype`."""

    file: str
    dtype: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Method:
    warm_up_batches: int = 1
    batches: int = 9
    calls: int = 10


@dataclass(frozen=True)
class Request:
    workload: str
    method: Method
    inputs: tuple[Input, ...]
    positions: list[int]
    """The elements of the result to send back, by row-major position."""

    def encode(self) -> str:
        words = [self.workload, self.method.warm_up_batches, self.method.batches, self.method.calls, len(self.inputs)]
        for each in self.inputs:
            words += [each.file, each.dtype, len(each.shape), *each.shape]
        return " ".join(map(str, [*words, len(self.positions), *self.positions]))

    @staticmethod
    def decode(line: str) -> Request:
        words = iter(line.split())

        def numbers(count: int) -> list[int]:
            return [int(next(words)) for _ in range(count)]

        def counted() -> list[int]:
            return numbers(int(next(words)))

        workload, method = next(words), Method(*numbers(3))
        inputs = tuple(Input(next(words), next(words), tuple(counted())) for _ in range(int(next(words))))
        return Request(workload, method, inputs, counted())


@dataclass(frozen=True)
class Case:
    """A case of the sweep, as sweep/cases.hpp defines it."""

    name: str
    operation: str
    dtype: str
    shape: tuple[int, ...]
    offsets: tuple[int, ...]
    order: tuple[int, ...]
    fewest_bytes: int

    def encode(self) -> str:
        lists = (" ".join(map(str, each)) for each in (self.shape, self.offsets, self.order))
        return "|".join([self.name, self.operation, self.dtype, *lists, str(self.fewest_bytes)])

    @staticmethod
    def decode(line: str) -> Case:
        name, operation, dtype, *lists, fewest_bytes = line.split("|")
        shape, offsets, order = (tuple(map(int, each.split())) for each in lists)
        return Case(name, operation, dtype, shape, offsets, order, int(fewest_bytes))


@dataclass(frozen=True)
class Measurement:
    name: str
    size: int
    """Of the whole result."""
    seconds: list[float]
    """Per call, for each batch."""
    values: list[float]
    """At the requested positions."""

    def encode(self) -> str:
        return f"{self.name}|{self.size}|{' '.join(map(repr, self.seconds))}|{' '.join(map(repr, self.values))}"

    @staticmethod
    def decode(text: str) -> Measurement:
        name, size, seconds, values = text.split("|")
        return Measurement(name, int(size), list(map(float, seconds.split())), list(map(float, values.split())))
