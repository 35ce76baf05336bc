"""A worker's process, as the driver sees it."""

import contextlib
import os
import subprocess
import threading
from pathlib import Path

from harness.build import SOURCES
from harness.contenders import Contender
from harness.protocol import FAILED, Greeting, Measurement, Request

PATIENCE_SECONDS = 300
LOG_LINES = 12
CACHE_VARIABLES = [
    "CUDA_CACHE_PATH",
    "KILN_CACHE_DIR",
    "CUPY_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "JAX_COMPILATION_CACHE_DIR",
]


class WorkerError(Exception):
    """The worker gave no answer. The message ends with what it last wrote to standard error."""


class Worker:
    def __init__(self, contender: Contender, inputs: Path, home: Path) -> None:
        """Returns while the library is starting. Every compile cache, the driver's too, goes under `home`."""
        self.name = contender.name
        self._log = home / "log"
        self._greeting: Greeting | None = None
        caches = {variable: home / variable.lower() for variable in CACHE_VARIABLES}
        for folder in caches.values():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [*contender.command, inputs],
                cwd=SOURCES,
                env=os.environ | {variable: str(folder) for variable, folder in caches.items()},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )

    def greeting(self) -> Greeting:
        """Waits until the library has started."""
        if self._greeting is None:
            self._greeting = Greeting.decode(self._receive())
        return self._greeting

    def measure(self, request: Request) -> list[Measurement]:
        with contextlib.suppress(BrokenPipeError):  # the missing answer reports it
            print(request.encode(), file=self._process.stdin, flush=True)
        return [Measurement.decode(part) for part in self._receive().split(";")]

    def close(self) -> None:
        try:
            self._process.communicate(timeout=PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _receive(self) -> str:
        assert self._process.stdout is not None
        watchdog = threading.Timer(PATIENCE_SECONDS, self._process.kill)
        watchdog.start()
        try:
            line: str = self._process.stdout.readline().strip()
        finally:
            watchdog.cancel()
        if line and line != FAILED:
            return line
        summary = "the workload raised an error" if line else f"the worker ended with status {self._process.wait()}"
        raise WorkerError("\n    ".join([summary, *self._log.read_text(errors="replace").splitlines()[-LOG_LINES:]]))
