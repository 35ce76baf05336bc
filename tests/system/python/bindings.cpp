// The same module by pybind11 and by nanobind.

#include <kiln/interop/python.hpp>

#include <kiln/kiln.hpp>

#include <nanobind/nanobind.h>
#include <pybind11/pybind11.h>

namespace nb = nanobind;
namespace py = pybind11;

namespace {

PyObject* squares(PyObject* x) { return kiln::to_python(square(kiln::from_python<const float>(x))); }

PyObject* gather(PyObject* out, PyObject* a, PyObject* indices) {
    return kiln::python_call([&] {
        const auto picked = take(kiln::from_python<const float>(a), kiln::from_python<const int>(indices));
        kiln::from_python<float>(out).assign(picked);
        return Py_NewRef(Py_None);
    });
}

void translate(const std::exception_ptr& thrown) {
    try {
        std::rethrow_exception(thrown);
    } catch (const kiln::error&) {
        kiln::set_python_error();
    }
}

}  // namespace

PYBIND11_MODULE(with_pybind11, m) {
    py::register_local_exception_translator([](auto thrown) { translate(thrown); });
    m.def("squares", [](py::handle x) { return py::reinterpret_steal<py::object>(squares(x.ptr())); });
    m.def("gather", [](py::handle out, py::handle a, py::handle indices) {
        PyObject* const result = gather(out.ptr(), a.ptr(), indices.ptr());
        if (result == nullptr) throw py::error_already_set{};
        return py::reinterpret_steal<py::object>(result);
    });
}

NB_MODULE(with_nanobind, m) {
    nb::register_exception_translator([](const std::exception_ptr& thrown, void*) { translate(thrown); });
    m.def("squares", [](nb::handle x) { return nb::steal(squares(x.ptr())); });
    m.def("gather", [](nb::handle out, nb::handle a, nb::handle indices) {
        PyObject* const result = gather(out.ptr(), a.ptr(), indices.ptr());
        if (result == nullptr) throw nb::python_error{};
        return nb::steal(result);
    });
}
