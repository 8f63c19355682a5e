#include "arrays.hpp"

#include "quadface/limits.hpp"

namespace quadface::bindings {
namespace {

py::dtype get_numpy_dtype(DataType dtype) {
    switch (dtype) {
        case DataType::uint8: return py::dtype::of<std::uint8_t>();
        case DataType::uint16: return py::dtype::of<std::uint16_t>();
        case DataType::uint32: return py::dtype::of<std::uint32_t>();
        case DataType::int32: return py::dtype::of<std::int32_t>();
        case DataType::int64: return py::dtype::of<std::int64_t>();
        case DataType::float32: return py::dtype::of<float>();
        default: return py::dtype::of<double>();
    }
}

}  // namespace

DataType get_data_type(const py::dtype& dtype) {
    for (const DataType candidate :
         {DataType::uint8, DataType::int32, DataType::float32, DataType::uint16, DataType::float64,
          DataType::int64, DataType::uint32})
        if (dtype.normalized_num() == get_numpy_dtype(candidate).normalized_num() &&
            dtype.equal(get_numpy_dtype(candidate)))
            return candidate;
    throw py::value_error("the core does not support the dtype " + std::string(py::str(dtype)));
}

BatchView make_batch_view(const py::array& array) {
    if (array.ndim() != 3 ||
        (array.shape(2) > 1 && array.size() > 0 && array.strides(2) != array.itemsize()))
        throw py::value_error("the core requires 3-D arrays with a contiguous last axis");
    const auto length = [&](py::ssize_t axis) {
        return static_cast<std::size_t>(array.shape(axis));
    };
    BatchView batch(array.data(), get_data_type(array.dtype()), length(0), {length(1), length(2)});
    batch.item_stride = array.strides(0);
    batch.row_stride = array.strides(1);
    return batch;
}

py::array allocate_array(DataType dtype, const std::vector<std::size_t>& shape) {
    auto bytes = static_cast<double>(get_item_size(dtype));
    for (const std::size_t length : shape) bytes *= static_cast<double>(length);
    limits::require_result_fits(bytes);
    return {get_numpy_dtype(dtype), shape};
}

Output make_output(py::array& array) {
    return {array.mutable_data(), get_data_type(array.dtype())};
}

void check_signals() {
    const py::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

}  // namespace quadface::bindings
