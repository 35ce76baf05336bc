// A Python extension that works on the arrays of CuPy, PyTorch and Numba where they are.
//
//     energy = pendulums.step(angle, speed, 0.01)
//     torch.from_dlpack(energy).sum()

#include <kiln/interop/python.hpp>
#include <kiln/kiln.hpp>

namespace {

template <class T>
PyObject* step_as(PyObject* angles, PyObject* speeds, double dt) {
    const kiln::stream_scope on{kiln::stream_of(angles)};  // the caller's stream, so that nothing has to wait
    const auto angle = kiln::from_python<T>(angles);
    const auto speed = kiln::from_python<T>(speeds);

    const auto new_speed = speed - dt * sin(angle);
    kiln::tie(angle, speed) = std::tuple{angle + dt * new_speed, new_speed};  // one kernel, in place
    return kiln::to_python(0.5 * speed * speed + (1 - cos(angle)));
}

PyObject* step(PyObject* /*module*/, PyObject* arguments) {
    PyObject* angle = nullptr;
    PyObject* speed = nullptr;
    double dt = 0;
    if (PyArg_ParseTuple(arguments, "OOd:step", &angle, &speed, &dt) == 0) return nullptr;
    return kiln::python_call([&] {
        return kiln::holds_elements<double>(angle) ? step_as<double>(angle, speed, dt)
                                                   : step_as<float>(angle, speed, dt);
    });
}

PyObject* statistics(PyObject* /*module*/, PyObject* /*nothing*/) {
    const kiln::counters counts = kiln::statistics();
    return Py_BuildValue("{snsn}", "kernel_launches", counts.kernel_launches, "allocations", counts.allocations);
}

PyMethodDef functions[] = {
    {"step", step, METH_VARARGS, "step(angle, speed, dt): advances each pendulum in place, and gives their energies."},
    {"statistics", statistics, METH_NOARGS, "How many kernels kiln has launched, and how many blocks allocated."},
    {}};

PyModuleDef definition{PyModuleDef_HEAD_INIT, "pendulums", nullptr, -1, functions, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit_pendulums() { return PyModule_Create(&definition); }
