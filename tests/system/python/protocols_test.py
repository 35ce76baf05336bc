"""Both protocols in both directions. The simulator runs nothing until it must, so there a missing wait always shows."""

import gc
import math
import subprocess
import sys
import time
import unittest
import weakref
from collections.abc import Callable
from ctypes import c_void_p
from pathlib import Path

import numpy as np
import pendulums
import plain
import probe
from plain import CUDA, LEGACY, DLPackConsumer, DLPackProducer, InterfaceProducer, Memory

IS_SIMULATED = plain.start()
COUNTED = [0, 1, 2, 3, 4, 5]
DOUBLED = [0, 2, 4, 6, 8, 10]


def comes_true(condition: Callable[[], bool]) -> bool:
    """Once the device is idle, with no call into kiln."""
    plain.call("cuCtxSynchronize")
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.001)
    return condition()


class Taking(unittest.TestCase):
    def test_the_producer_is_told_the_stream_and_both_versions_are_read(self) -> None:
        for major in (0, 1):
            for where in ("legacy", "side", "per thread"):
                producer = DLPackProducer(Memory(stream=plain.new_stream()), major)
                self.assertEqual(probe.look(producer, where), (producer.memory.address, (6,), (1,), COUNTED))
                self.assertEqual(producer.streams == [LEGACY], where != "side")
                self.assertEqual(producer.deleted, 1)

    def test_the_stream_of_an_interface_is_waited_for(self) -> None:
        for stream in (1, 2, plain.new_stream()):
            self.assertEqual(probe.look(InterfaceProducer(Memory(stream=stream)), "side")[3], COUNTED)
        self.assertEqual(probe.look(InterfaceProducer(Memory(), stream=None, version=2), "side")[3], COUNTED)

    def test_the_producer_sees_a_change_in_place_on_its_own_stream(self) -> None:
        for kind in (DLPackProducer, InterfaceProducer):
            for stream in (1, 2, plain.new_stream()):
                for where in ("legacy", "side", "theirs"):
                    with self.subTest(kind=kind, stream=stream, where=where):
                        memory = Memory(stream=stream)
                        probe.twice(producer := kind(memory), where)
                        self.assertEqual(memory.values(), DOUBLED)
                        plain.call("cuCtxSynchronize")
                        del producer

    @unittest.skipUnless(IS_SIMULATED, "a GPU would be done too soon")
    def test_the_host_does_not_wait_for_a_known_stream_and_the_object_outlives_the_work(self) -> None:
        for stream, where in ((LEGACY, "legacy"), (LEGACY, "side"), (plain.new_stream(), "theirs")):
            producer = InterfaceProducer(Memory(stream=stream))
            probe.twice(producer, where)
            watched = weakref.ref(producer)
            del producer
            self.assertTrue(plain.is_busy(stream))
            self.assertIsNotNone(watched())
            self.assertTrue(comes_true(lambda: watched() is None))  # noqa: B023

    def test_a_view_may_end_on_a_thread_without_the_gil(self) -> None:
        producer = DLPackProducer(Memory(stream=plain.new_stream()))
        probe.drop_elsewhere(producer)
        self.assertEqual((producer.deleted, producer.memory.values()), (1, DOUBLED))

    def test_strides_are_in_bytes_and_may_be_negative(self) -> None:
        memory = Memory()
        mirrored = InterfaceProducer(memory, shape=(2, 3), strides=(12, -4), data=(memory.address + 8, True))
        self.assertEqual(probe.look(mirrored)[1:], ((2, 3), (3, -1), [2, 1, 0, 5, 4, 3]))
        self.assertEqual(probe.look(InterfaceProducer(memory, shape=(0, 3), data=(0, False)))[1], (0, 3))
        self.assertEqual(probe.look(InterfaceProducer(memory, shape=(), data=(memory.address + 4, False)))[3], [1])

    def test_the_interface_serves_where_dlpack_names_the_cpu(self) -> None:
        class Managed(InterfaceProducer):
            __dlpack__, __dlpack_device__ = np.zeros(1).__dlpack__, np.zeros(1).__dlpack_device__

        self.assertEqual(probe.look(Managed(Memory()), "theirs")[3], COUNTED)

    def test_a_refused_tensor_is_deleted_once(self) -> None:
        for changes, error, words in (
            ({"major": 2}, ValueError, "version 2.0"),
            ({"flags": 1}, ValueError, "read-only"),
            ({"code": 0}, TypeError, "holds int32, not float"),
            ({"code": 3}, TypeError, "type code 3"),
        ):
            producer = DLPackProducer(Memory(), **changes)
            self.assertRaisesRegex(error, words, probe.twice, producer)
            self.assertEqual((producer.deleted, producer.memory.values()), (1, COUNTED))

    def test_a_bad_interface_is_refused_and_let_go(self) -> None:
        memory, on_host = Memory(), np.zeros(6, np.float32)
        cases: list[tuple[dict[str, object], type[Exception], str]] = [
            ({"typestr": "<f8"}, TypeError, "holds double"),
            ({"typestr": ">f4"}, TypeError, "'>f4'"),
            ({"typestr": "<U1"}, TypeError, "'<U1'"),
            ({"typestr": "<f+4"}, TypeError, r"'<f\+4'"),
            ({"typestr": "<f 4"}, TypeError, "'<f 4'"),
            ({"typestr": "<f4\0x"}, TypeError, "'<f4"),
            ({"typestr": None}, ValueError, "no 'typestr'"),
            ({"version": 4}, ValueError, "version 4"),
            ({"mask": memory}, ValueError, "mask"),
            ({"stream": 0}, ValueError, "0 is no stream"),
            ({"shape": 6}, TypeError, "shape must be a tuple"),
            ({"shape": (6.0,)}, TypeError, "must be an integer"),
            ({"shape": (-1,)}, ValueError, "negative"),
            ({"shape": (1 << 70,)}, OverflowError, ""),
            ({"shape": (1 << 50,)}, ValueError, "highest element"),
            ({"strides": (2,)}, ValueError, "stride of 2 bytes"),
            ({"strides": (4, 4)}, ValueError, "do not go with"),
            ({"strides": (0,)}, ValueError, "repeat"),
            ({"data": (memory.address, True)}, ValueError, "read-only"),
            ({"data": (memory.address + 1, False)}, ValueError, "multiple of 4"),
            ({"data": (on_host.ctypes.data, False)}, ValueError, "no device, managed or pinned memory"),
            ({"data": (0, False)}, ValueError, "no device, managed or pinned memory"),
        ]
        for changes, error, words in cases:
            with self.subTest(changes):
                producer = InterfaceProducer(memory, **changes)
                references = sys.getrefcount(producer)
                self.assertRaisesRegex(error, words, probe.twice, producer)
                self.assertEqual(sys.getrefcount(producer), references)
        self.assertEqual(memory.values(), COUNTED)

    def test_what_is_no_gpu_array_is_refused(self) -> None:
        self.assertRaisesRegex(TypeError, "list has neither", probe.look, [1.0])
        self.assertRaisesRegex(ValueError, "on the CPU", probe.look, np.zeros(3, np.float32))
        self.assertRaisesRegex(ValueError, "type 10", probe.look, DLPackProducer(Memory(), device=10))

    def test_the_producers_own_exception_comes_through(self) -> None:
        raised = BufferError("needs a gradient")

        class Refusing(DLPackProducer):
            def __dlpack__(self, *, stream: int | None = None, **newer: object) -> object:
                raise raised

        with self.assertRaises(BufferError) as caught:
            probe.look(Refusing(Memory()))
        self.assertIs(caught.exception, raised)


class Giving(unittest.TestCase):
    def test_the_consumers_stream_sees_the_last_write(self) -> None:
        for stream in (None, 1, 2, plain.new_stream()):
            taken = DLPackConsumer(probe.make(), stream=stream, max_version=(1, 0))
            self.assertEqual(plain.download(taken.address, 6, stream or LEGACY), DOUBLED)
            self.assertEqual((taken.device, taken.type, taken.shape), ((CUDA, 0), (2, 32, 1), (2, 3)))
            taken.close()
        described = (array := probe.make()).__cuda_array_interface__
        self.assertEqual(plain.download(described["data"][0], 6, described["stream"]), DOUBLED)
        self.assertEqual((array.shape, repr(array)), ((2, 3), "<kiln.array of float, shape (2, 3), on device 0>"))

    @unittest.skipUnless(IS_SIMULATED, "a GPU would be done too soon")
    def test_stream_minus_one_orders_nothing(self) -> None:
        taken = DLPackConsumer(probe.make(), stream=-1)
        self.assertEqual(plain.download(taken.address, 6, LEGACY), COUNTED)
        taken.close()

    def test_memory_outlives_the_work_of_a_consumer_that_has_let_go(self) -> None:
        for protocol in ("dlpack", "interface"):
            stream, kept, array = plain.new_stream(), plain.upload([0] * 6), probe.make()
            if protocol == "dlpack":
                taken = DLPackConsumer(array, stream=stream)
                plain.queue_copy(kept, taken.address, 6, stream)
                plain.call("cuStreamDestroy_v2", c_void_p(stream))
                taken.close()
            else:
                described = array.__cuda_array_interface__
                plain.follow(stream, described["stream"])
                plain.queue_copy(kept, described["data"][0], 6, stream)
            del array
            plain.call("cuCtxSynchronize")
            self.assertEqual(plain.download(kept, 6, LEGACY), DOUBLED)

    def test_a_capsule_that_nobody_takes_frees_its_tensor(self) -> None:
        gc.collect()
        before = probe.bytes_in_use()
        capsules = [probe.make().__dlpack__(max_version=version) for version in (None, (1, 0))]
        self.assertEqual(probe.bytes_in_use(), before + 48)
        del capsules
        self.assertEqual(probe.bytes_in_use(), before)

    def test_max_version_chooses_the_struct(self) -> None:
        for version, is_versioned in ((None, False), ((0, 8), False), ((1, 0), True), ((2, 0), True)):
            taken = DLPackConsumer(probe.make(), max_version=version)
            self.assertEqual(taken.is_versioned, is_versioned)
            taken.close()

    def test_layouts_and_constness_are_described(self) -> None:
        taken = DLPackConsumer(mirrored := probe.make("reversed"))
        self.assertEqual((taken.strides, mirrored.__cuda_array_interface__["strides"]), ((3, -1), (12, -4)))
        taken.close()
        expected = {"shape": (0, 3), "strides": None, "typestr": "<f4", "data": (0, False), "stream": 1, "version": 3}
        self.assertEqual(probe.make("empty").__cuda_array_interface__, expected)

        constant = probe.make("const")
        taken = DLPackConsumer(constant, max_version=(1, 0))
        self.assertEqual((taken.managed.flags, constant.__cuda_array_interface__["data"][1]), (1, True))
        taken.close()
        self.assertRaisesRegex(BufferError, "read-only", constant.__dlpack__)
        self.assertRaisesRegex(ValueError, "read-only", probe.twice, constant)

    def test_element_types_keep_their_names(self) -> None:
        for name, typestr, code in (
            ("bool", "|b1", 6),
            ("half", "<f2", 2),
            ("int64", "<i8", 0),
            ("complex64", "<c8", 5),
        ):
            array = probe.same(InterfaceProducer(Memory(), shape=(3,), typestr=typestr), name)
            taken = DLPackConsumer(array)
            self.assertEqual(array.__cuda_array_interface__["typestr"], typestr)
            self.assertEqual(taken.type, (code, 8 * int(typestr[2:]), 1))
            taken.close()
        points = probe.same(InterfaceProducer(Memory(), shape=(3,), typestr="|V8"), "point")
        self.assertEqual(points.__cuda_array_interface__["typestr"], "|V8")
        self.assertRaisesRegex(BufferError, "no structs", points.__dlpack__)

    def test_copies_are_made_on_request(self) -> None:
        array = probe.make("const")
        taken = DLPackConsumer(array, max_version=(1, 0), copy=True)
        self.assertEqual((taken.managed.flags, plain.download(taken.address, 6, LEGACY)), (2, DOUBLED))
        self.assertNotEqual(taken.address, probe.look(array)[0])
        taken.close()
        self.assertEqual(np.from_dlpack(probe.make("reversed"), device="cpu").tolist(), [[4, 2, 0], [10, 8, 6]])
        self.assertEqual(np.from_dlpack(probe.make("scalar"), device="cpu").tolist(), 10)
        self.assertEqual(np.from_dlpack(probe.make("empty"), device="cpu").shape, (0, 3))
        self.assertEqual(np.from_dlpack(probe.make("managed"), copy=False).ravel().tolist(), DOUBLED)

    def test_bad_requests_are_refused(self) -> None:
        export = probe.make().__dlpack__
        self.assertRaisesRegex(BufferError, "only get a copy", export, dl_device=(1, 0), copy=False)
        self.assertRaisesRegex(BufferError, r"to device \(2, 5\)", export, dl_device=(2, 5))
        self.assertRaisesRegex(ValueError, "0 is no stream", export, stream=0)
        self.assertRaisesRegex(ValueError, "no streams", export, stream=1, dl_device=(1, 0))
        self.assertRaisesRegex(TypeError, "must be an integer", export, stream="default")
        self.assertRaisesRegex(TypeError, "two integers", export, max_version=(1,))
        self.assertRaises(TypeError, export, 1)
        self.assertRaises(TypeError, type(probe.make()))
        self.assertRaisesRegex(ValueError, "private context", probe.make, "private")


class Extension(unittest.TestCase):
    def test_errors_become_pythons(self) -> None:
        for name, error, words in (
            ("shape", ValueError, "negative extent"),
            ("memory", MemoryError, "bytes were requested"),
            ("file", OSError, "no file"),
            ("unavailable", RuntimeError, "100%s missing"),
            ("other", RuntimeError, "unknown C"),
        ):
            self.assertRaisesRegex(error, words, probe.fail, name)

    def test_a_bad_index_behind_a_change_in_place_is_raised_by_that_call(self) -> None:
        for kind in (DLPackProducer, InterfaceProducer):
            producer = kind(Memory())
            references = sys.getrefcount(producer)
            self.assertRaisesRegex(ValueError, "out of range", probe.spread, producer, "6")
            self.assertTrue(comes_true(lambda: sys.getrefcount(producer) == references))  # noqa: B023

            memory = Memory()
            probe.spread(sound := kind(memory), "5")
            self.assertEqual(memory.values(), [5] * 6)
            probe.look(sound)

    def test_the_example_steps_in_place_and_another_extension_takes_its_result(self) -> None:
        angle, speed = DLPackProducer(Memory([0.5, 1])), Memory([1, -1], plain.new_stream())
        before = pendulums.statistics()
        energy = pendulums.step(angle, InterfaceProducer(speed), 0.25)
        grown = {name: count - before[name] for name, count in pendulums.statistics().items()}
        self.assertEqual(grown, {"kernel_launches": 2, "allocations": 1})

        speeds = [1 - 0.25 * math.sin(0.5), -1 - 0.25 * math.sin(1)]
        angles = [0.5 + 0.25 * speeds[0], 1 + 0.25 * speeds[1]]
        energies = [v * v / 2 + 1 - math.cos(q) for q, v in zip(angles, speeds, strict=True)]
        found = [angle.memory.values(), speed.values(), probe.look(energy, "side")[3]]
        np.testing.assert_allclose(found, [angles, speeds, energies], rtol=1e-6)
        self.assertTrue(comes_true(lambda: angle.deleted == len(angle.streams)))

    def test_the_interpreter_may_end_with_loans_open(self) -> None:
        script = """if True:
            import plain, probe
            plain.start()
            kept = probe.same(plain.InterfaceProducer(plain.Memory())), probe.make().__dlpack__()
            probe.twice(plain.InterfaceProducer(plain.Memory()))"""
        ended = subprocess.run([sys.executable, "-Bc", script], cwd=Path(__file__).parent, capture_output=True)
        self.assertEqual((ended.returncode, ended.stderr), (0, b""))


if __name__ == "__main__":
    unittest.main()
