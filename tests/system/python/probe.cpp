// An extension through which the Python tests reach each part of kiln/interop/python.hpp.

#include <kiln/interop/python.hpp>

#include <kiln/kiln.hpp>

#include <complex>
#include <memory>
#include <string>
#include <thread>

namespace {

namespace detail = kiln::detail;

struct point {
    float x, y;
};

/// One that does not wait for the legacy stream.
const kiln::stream& side_stream() { return detail::immortal<kiln::stream>(); }

/// `where` is "side", "theirs", "per thread" or "legacy".
kiln::stream stream_named(const std::string& where, PyObject* array) {
    if (where == "side") return side_stream();
    if (where == "theirs") return kiln::stream_of(array);
    return where == "per thread" ? kiln::stream::per_thread() : kiln::stream::legacy();
}

PyObject* twice(PyObject* array, const std::string& where) {
    const kiln::stream_scope on{stream_named(where, array)};
    const auto x = kiln::from_python<float>(array);
    x *= 2;
    return Py_NewRef(Py_None);
}

/// Fills an array with its own element at an index, and gives the array back.
PyObject* spread(PyObject* array, const std::string& index) {
    const auto x = kiln::from_python<float>(array);
    x.assign(take(x, kiln::full<int>(x.shape(), std::stoi(index))));
    return Py_NewRef(array);
}

/// The address, the shape, the strides and the elements.
PyObject* look(PyObject* array, const std::string& where) {
    const kiln::stream_scope on{stream_named(where, array)};
    const auto x = kiln::from_python<const float>(array);
    const detail::python_ref values{PyList_New(0)};
    for (const float value : x.to_host())
        PyList_Append(values.get(), detail::python_ref{PyFloat_FromDouble(value)}.get());
    return Py_BuildValue("NOOO", PyLong_FromVoidPtr(const_cast<float*>(x.data())),
                         detail::python_tuple(x.shape()).get(), detail::python_tuple(x.strides()).get(), values.get());
}

/// The last view goes on a thread that Python does not know.
PyObject* drop_elsewhere(PyObject* array, const std::string& /*nothing*/) {
    auto x = std::make_unique<kiln::gpu_view<float>>(kiln::from_python<float>(array));
    {
        const detail::without_gil released;
        std::thread{[&] {
            *x *= 2;
            x.reset();
        }}.join();
    }
    return Py_NewRef(Py_None);
}

PyObject* same(PyObject* array, const std::string& type) {
    if (type == "point") return kiln::to_python(kiln::from_python<point>(array));
    if (type == "bfloat16") return kiln::to_python(kiln::from_python<kiln::bfloat16>(array));
    if (type == "half") return kiln::to_python(kiln::from_python<kiln::half>(array));
    if (type == "bool") return kiln::to_python(kiln::from_python<bool>(array));
    if (type == "int64") return kiln::to_python(kiln::from_python<std::int64_t>(array));
    if (type == "complex64") return kiln::to_python(kiln::from_python<std::complex<float>>(array));
    if (type == "const") return kiln::to_python(kiln::from_python<const float>(array));
    return kiln::to_python(kiln::from_python<float>(array));
}

/// Some view of `[[0, 2, 4], [6, 8, 10]]`, whose last write is queued on the side stream.
PyObject* make(PyObject* word, const std::string& /*nothing*/) {
    const std::string form = detail::printed(word);
    const kiln::stream_scope on{form == "private" ? kiln::stream{kiln::context::create()} : side_stream()};
    kiln::gpu_array x =
        kiln::empty<float>({2, 3}, form == "managed" ? kiln::memory_kind::managed : kiln::memory_kind::device);
    x.copy_from(std::vector<float>{0, 1, 2, 3, 4, 5});
    x *= 2;
    if (form == "reversed") return kiln::to_python(x(kiln::slice{}, kiln::slice{.step = -1}));
    if (form == "const") return kiln::to_python(std::as_const(x));
    if (form == "empty") return kiln::to_python(x(kiln::slice{0, 0}));
    if (form == "scalar") return kiln::to_python(x(1, 2));
    return kiln::to_python(x);
}

PyObject* fail(PyObject* word, const std::string& /*nothing*/) {
    const std::string name = detail::printed(word);
    if (name == "shape") (void)kiln::empty<float>(-1);
    if (name == "memory") (void)kiln::empty<float>(std::int64_t{1} << 50);
    if (name == "file") throw kiln::file_error{"no file \xff"};
    if (name == "unavailable") throw kiln::unavailable_error{"100%s missing"};
    throw point{};
}

PyObject* bytes_in_use(PyObject* /*nothing*/, const std::string& /*nothing*/) {
    return PyLong_FromSize_t(kiln::statistics().bytes_in_use);
}

/// Each function takes an object and a word, both optional.
template <auto Function>
PyMethodDef method(const char* name) {
    const PyCFunction call = [](PyObject* /*module*/, PyObject* arguments) -> PyObject* {
        PyObject* object = Py_None;
        const char* word = "";
        if (PyArg_ParseTuple(arguments, "|Os", &object, &word) == 0) return nullptr;
        return kiln::python_call([&] { return Function(object, word); });
    };
    return {name, call, METH_VARARGS, nullptr};
}

}  // namespace

PyMODINIT_FUNC PyInit_probe() {
    static PyMethodDef functions[] = {method<twice>("twice"),
                                      method<spread>("spread"),
                                      method<look>("look"),
                                      method<drop_elsewhere>("drop_elsewhere"),
                                      method<same>("same"),
                                      method<make>("make"),
                                      method<fail>("fail"),
                                      method<bytes_in_use>("bytes_in_use"),
                                      {}};
    static PyModuleDef definition{
        PyModuleDef_HEAD_INIT, "probe", nullptr, -1, functions, nullptr, nullptr, nullptr, nullptr};
    return PyModule_Create(&definition);
}
