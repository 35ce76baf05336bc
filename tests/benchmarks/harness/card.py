"""Asks the driver itself for the GPU, so that a broken library cannot pass for a missing card."""

import ctypes
import shutil
import subprocess
from dataclasses import dataclass

STUB_LIBRARY, NO_DEVICE = 34, 100


@dataclass(frozen=True)
class Card:
    name: str
    driver: str

    @property
    def is_simulated(self) -> bool:
        return "Simulated" in self.name


def find_card() -> Card | None:
    """Device 0, which every worker uses. Raises OSError if the driver is there and does not work."""
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    code = cuda.cuInit(0)
    if code in (STUB_LIBRARY, NO_DEVICE):
        return None
    device, version, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    code = (
        code
        or cuda.cuDeviceGet(ctypes.byref(device), 0)
        or cuda.cuDeviceGetName(name, len(name), device)
        or cuda.cuDriverGetVersion(ctypes.byref(version))
    )
    if code:
        raise OSError(f"the CUDA driver gave error {code}")
    return Card(name.value.decode(), f"{driver_release()} (CUDA {version.value // 1000}.{version.value % 1000 // 10})")


def driver_release() -> str:
    if shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--id=0", "--query-gpu=driver_version", "--format=csv,noheader"]
        answer = subprocess.run(query, capture_output=True, text=True, check=False)
        if answer.returncode == 0:
            return answer.stdout.strip()
    return "of unknown release"
