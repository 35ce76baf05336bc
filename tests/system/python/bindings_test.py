"""The modules of bindings.cpp: with plain producers everywhere, and with CuPy on a GPU."""

import importlib.util
import struct
import sys
import unittest
from typing import Any

import plain
import probe
from plain import LEGACY, DLPackConsumer, DLPackProducer, InterfaceProducer, Memory

IS_SIMULATED = plain.start()


def load(name: str) -> Any:
    """They are in the same file as `probe`."""
    spec = importlib.util.spec_from_file_location(name, probe.__file__)
    assert spec is not None and spec.loader is not None
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


MODULES = [load("with_pybind11"), load("with_nanobind")]


def integers(*values: int) -> InterfaceProducer:
    same_bits = struct.unpack(f"{len(values)}f", struct.pack(f"{len(values)}i", *values))
    return InterfaceProducer(Memory(same_bits), typestr="<i4")


class Bindings(unittest.TestCase):
    def test_an_array_goes_in_and_a_new_one_comes_out(self) -> None:
        for module in MODULES:
            for kind in (DLPackProducer, InterfaceProducer):
                with self.subTest(module=module, kind=kind):
                    producer = kind(Memory([1, 2, 3], plain.new_stream()))
                    result, plain_object = module.squares(module.squares(producer)), object()
                    self.assertEqual(sys.getrefcount(result), sys.getrefcount(plain_object))
                    taken = DLPackConsumer(result)
                    self.assertEqual(plain.download(taken.address, 3, LEGACY), [1, 16, 81])
                    taken.close()

    def test_a_change_in_place_is_seen_and_its_fault_is_raised(self) -> None:
        for module in MODULES:
            with self.subTest(module=module):
                out, values = Memory([0, 0]), InterfaceProducer(Memory([10, 20, 30]))
                self.assertIsNone(module.gather(InterfaceProducer(out), values, integers(2, 0)))
                self.assertEqual(out.values(), [30, 10])
                with self.assertRaisesRegex(ValueError, "out of range"):
                    module.gather(InterfaceProducer(out), values, integers(0, 3))

    def test_errors_keep_their_types(self) -> None:
        raised = BufferError("needs a gradient")

        class Refusing(DLPackProducer):
            def __dlpack__(self, *, stream: int | None = None, **newer: object) -> object:
                raise raised

        for module in MODULES:
            with self.subTest(module=module):
                self.assertRaisesRegex(TypeError, "holds int32, not float", module.squares, integers(1))
                self.assertRaisesRegex(TypeError, "list has neither", module.squares, [1.0])
                self.assertRaisesRegex(ValueError, "version 4", module.squares, InterfaceProducer(Memory(), version=4))
                with self.assertRaises(BufferError) as caught:
                    module.squares(Refusing(Memory()))
                self.assertIs(caught.exception, raised)

    @unittest.skipIf(IS_SIMULATED or not importlib.util.find_spec("cupy"), "needs a GPU and CuPy")
    def test_cupy_gives_and_takes_arrays(self) -> None:
        import cupy

        for module in MODULES:
            with self.subTest(module=module), cupy.cuda.Stream(non_blocking=True):
                x = cupy.arange(6, dtype="f4")
                self.assertEqual(cupy.from_dlpack(module.squares(x[::-2])).tolist(), [25, 9, 1])
                module.gather(x[:3], x, cupy.asarray([5, 0, 1], "i4"))
                self.assertEqual(x.tolist(), [5, 0, 1, 3, 4, 5])
                self.assertRaisesRegex(ValueError, "out of range", module.gather, x[:1], x, cupy.asarray([6], "i4"))


if __name__ == "__main__":
    unittest.main()
