"""The example extension with CuPy, PyTorch and Numba themselves. Without them or a GPU, it ends with status 4."""

import gc
import sys
import time
import unittest
from typing import Any

import numpy as np
import pendulums
import plain
import probe

try:
    if plain.start():
        raise ImportError("the device is simulated")
    import cupy
    import torch
    from numba import cuda
except ImportError as missing:
    print("Skipped:", missing)
    sys.exit(4)

DT = 0.25
LIBRARIES: dict[str, tuple[Any, Any, Any]] = {  # from the host, from kiln, to the host
    "cupy": (cupy.asarray, cupy.from_dlpack, cupy.asnumpy),
    "cupy by the interface": (cupy.asarray, cupy.asarray, cupy.asnumpy),
    "torch": (lambda host: torch.tensor(host, device="cuda"), torch.from_dlpack, lambda x: x.cpu().numpy()),
    "numba": (cuda.to_device, cuda.as_cuda_array, lambda x: x.copy_to_host()),
}


def address(array: Any) -> int:
    return int(array.__cuda_array_interface__["data"][0])


def stepped(angle: Any, speed: Any) -> tuple[Any, Any, Any]:
    speed = speed.astype(np.float64) - DT * np.sin(angle.astype(np.float64))
    angle = angle + DT * speed
    return angle, speed, speed**2 / 2 + 1 - np.cos(angle)


def hold_up(stream: int, milliseconds: int) -> None:
    with torch.cuda.stream(torch.cuda.ExternalStream(stream) if stream else torch.cuda.default_stream()):
        torch.cuda._sleep(milliseconds * 2_000_000)


class Libraries(unittest.TestCase):
    def test_arrays_change_in_place_and_the_result_is_accepted(self) -> None:
        for name, (upload, accept, download) in LIBRARIES.items():
            for dtype, tolerance in ((np.float32, 2e-6), (np.float64, 1e-14)):
                with self.subTest(library=name, dtype=dtype):
                    start = np.random.default_rng(1).uniform(-1, 1, (2, 300, 500)).astype(dtype)
                    angle, speed = upload(start[0]), upload(start[1])
                    before = pendulums.statistics()
                    energy = pendulums.step(angle, speed, DT)
                    grown = {key: count - before[key] for key, count in pendulums.statistics().items()}
                    self.assertEqual(grown, {"kernel_launches": 2, "allocations": 1})
                    accepted = accept(energy)
                    self.assertEqual(address(accepted), address(energy))
                    del energy
                    found = [download(each) for each in (angle, speed, accepted)]
                    np.testing.assert_allclose(found, stepped(*start), rtol=0, atol=tolerance)

    def test_each_library_takes_the_same_result(self) -> None:
        angle, speed = torch.zeros(3, device="cuda"), cupy.full(3, 2, np.float32)
        energy = pendulums.step(angle, speed, 0.01)  # arrays of CuPy, PyTorch or Numba
        views = torch.from_dlpack(energy), cupy.from_dlpack(energy), cuda.as_cuda_array(energy)
        self.assertEqual([address(each) for each in views], [address(energy)] * 3)
        np.testing.assert_allclose(views[1].get(), [3 - np.cos(0.02)] * 3, rtol=1e-6)

    def test_one_call_may_mix_libraries_and_layouts(self) -> None:
        start = np.random.default_rng(2).uniform(-1, 1, (2, 8, 8))
        angle, speed = torch.tensor(start[0], device="cuda"), cupy.asarray(start[1])
        pendulums.step(angle.T[1:], speed[1:, ::-1], DT)
        start[0].T[1:], start[1][1:, ::-1], _ = stepped(start[0].T[1:], start[1][1:, ::-1])
        np.testing.assert_allclose([angle.cpu().numpy(), speed.get()], start, rtol=0, atol=1e-14)
        self.assertEqual(cupy.from_dlpack(probe.make("reversed")).tolist(), [[4, 2, 0], [10, 8, 6]])

    def test_element_types_and_kinds_of_memory_cross(self) -> None:
        for name in ("bfloat16", "half", "bool", "int64", "complex64"):
            x = torch.arange(4, device="cuda").to(getattr(torch, name))
            back = torch.from_dlpack(probe.same(x, name))
            self.assertEqual((back.data_ptr(), back.dtype, back.tolist()), (x.data_ptr(), x.dtype, x.tolist()))
        for x in (cuda.managed_array(4, np.float32), cuda.mapped_array(4, np.float32)):
            x[:] = 3
            probe.twice(x)
            self.assertEqual(x.tolist(), [6] * 4)
        for allocator in (cupy.cuda.malloc_managed, cupy.cuda.malloc_async):
            with cupy.cuda.using_allocator(allocator):
                x = cupy.full(4, 3, np.float32)
                self.assertEqual(cupy.from_dlpack(probe.same(x)).data.ptr, x.data.ptr)
                probe.twice(x)
                self.assertEqual(x.tolist(), [6] * 4)

    def test_work_on_a_side_stream_is_ordered_both_ways(self) -> None:
        for _ in range(2):  # the first round compiles
            for where in ("legacy", "side", "theirs"):
                ours, theirs, numbas = torch.cuda.Stream(), cupy.cuda.Stream(non_blocking=True), cuda.stream()
                for scope, handle, x in (
                    (torch.cuda.stream(ours), ours.cuda_stream, torch.zeros(1000, device="cuda")),
                    (theirs, theirs.ptr, cupy.zeros(1000, np.float32)),
                ):
                    torch.cuda.synchronize()
                    hold_up(0, 40)
                    hold_up(handle, 20)
                    with scope:
                        x += 3
                        probe.twice(x, where)
                        self.assertEqual((x + 1).tolist(), [7] * 1000)
                x = cuda.to_device(np.full(4, 3, np.float32), stream=numbas)
                probe.twice(x, where)
                self.assertEqual(x.copy_to_host().tolist(), [6] * 4)

    def test_the_host_waits_for_neither_library_and_the_memory_goes_back(self) -> None:
        for is_default in (True, False):
            ours = torch.cuda.default_stream() if is_default else torch.cuda.Stream()
            theirs = cupy.cuda.Stream(null=is_default, non_blocking=not is_default)
            with torch.cuda.stream(ours), theirs:
                for x, handle in (
                    (torch.ones(1 << 20, device="cuda"), ours.cuda_stream),
                    (cupy.ones(1 << 20, np.float32), theirs.ptr),
                ):
                    probe.twice(x, "theirs")
                    hold_up(handle, 100)
                    probe.twice(x, "theirs")
                    self.assertTrue(plain.is_busy(handle))
                    self.assertEqual(float(x.sum()), 4 << 20)
        gc.collect()
        before = torch.cuda.memory_allocated()
        hold_up(0, 100)
        probe.twice(torch.ones(1 << 24, device="cuda"))
        self.assertGreater(torch.cuda.memory_allocated(), before)
        torch.cuda.synchronize()
        time.sleep(0.05)
        self.assertLessEqual(torch.cuda.memory_allocated(), before)

    def test_a_result_outlives_the_work_queued_on_it(self) -> None:
        for _ in range(2):
            stream = cupy.cuda.Stream(non_blocking=True)
            array = probe.make()
            with stream:
                taken = cupy.from_dlpack(array)
                hold_up(stream.ptr, 100)
                kept = taken + 1
            del stream, taken, array
            others = [probe.make() for _ in range(4)]
            for each in others:
                probe.twice(each, "side")
            torch.cuda.synchronize()
            self.assertEqual(kept.tolist(), [[1, 3, 5], [7, 9, 11]])

    def test_refusals_name_the_cause(self) -> None:
        x = torch.ones(3, device="cuda")
        self.assertRaisesRegex(TypeError, "holds int64, not float", probe.twice, x.long())
        self.assertRaisesRegex(ValueError, "on the CPU", probe.twice, x.cpu())
        self.assertRaisesRegex(ValueError, "repeat", probe.twice, x.expand(2, 3))
        self.assertRaisesRegex(BufferError, "gradient", probe.twice, x.requires_grad_())


if __name__ == "__main__":
    unittest.main()
