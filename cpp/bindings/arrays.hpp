// Conversions between NumPy arrays and the core's views, and calls that release the GIL.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <span>
#include <utility>

#include "quadface/batch_view.hpp"
#include "quadface/execution.hpp"

namespace quadface::bindings {

namespace py = pybind11;

template <class T>
using Contiguous = py::array_t<T, py::array::c_style | py::array::forcecast>;
using Size = std::pair<std::size_t, std::size_t>;

DataType get_data_type(const py::dtype& dtype);
// `array` is aligned and 3-D, with a contiguous last axis.
BatchView make_batch_view(const py::array& array);
// Throws std::invalid_argument if the array would exceed limits::max_result_bytes.
py::array allocate_array(DataType dtype, const std::vector<std::size_t>& shape);
Output make_output(py::array& array);

template <class T>
std::span<const T> make_span(const Contiguous<T>& array) {
    return {array.data(), static_cast<std::size_t>(array.size())};
}

template <class T>
py::array_t<T> copy_to_array(const std::vector<T>& values) {
    return py::array_t<T>(static_cast<py::ssize_t>(values.size()), values.data());
}

// Throws if Ctrl-C was pressed. Called without the GIL.
void check_signals();

template <class Function>
auto run_without_gil(std::size_t threads, Function function) {
    const py::gil_scoped_release released;
    return function(Execution{threads, check_signals});
}

// Allocates an array and fills it with function(output, execution), without the GIL.
template <class Function>
py::array compute_array(DataType dtype, const std::vector<std::size_t>& shape, std::size_t threads,
                        Function function) {
    py::array result = allocate_array(dtype, shape);
    const Output out = make_output(result);
    run_without_gil(threads, [&](const Execution& execution) { function(out, execution); });
    return result;
}

// Calls rank(class_indices, scores, execution) on new arrays of shape (count, top).
template <class Rank>
py::tuple compute_class_ranking(std::size_t count, std::size_t top, std::size_t threads,
                                Rank rank) {
    py::array class_indices = allocate_array(DataType::int64, {count, top});
    auto* index_data = static_cast<std::int64_t*>(class_indices.mutable_data());
    py::array scores = compute_array(
        DataType::float64, {count, top}, threads, [&](Output out, const Execution& execution) {
            rank(index_data, static_cast<double*>(out.data), execution);
        });
    return py::make_tuple(class_indices, scores);
}

void bind_regions(py::module_& module);
void bind_lbp(py::module_& module);
void bind_matching(py::module_& module);
void bind_faces(py::module_& module);
void bind_imaging(py::module_& module);
void bind_alignment(py::module_& module);
void bind_model(py::module_& module);
void bind_tracking(py::module_& module);

}  // namespace quadface::bindings
