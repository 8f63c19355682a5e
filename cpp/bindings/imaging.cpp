#include "arrays.hpp"
#include "quadface/featureless.hpp"
#include "quadface/lighting.hpp"
#include "quadface/relevance.hpp"
#include "quadface/resampling.hpp"

namespace quadface::bindings {
namespace {

std::vector<std::size_t> get_batch_shape(const BatchView& images) {
    return {images.count, images.shape.height, images.shape.width};
}

}  // namespace

void bind_imaging(py::module_& module) {
    module.def("resize", [](const py::array& images, std::array<double, 4> window, Size size,
                            const py::dtype& dtype, std::size_t threads) {
        const BatchView batch = make_batch_view(images);
        return compute_array(get_data_type(dtype), {batch.count, size.first, size.second}, threads,
                             [&](Output out, const Execution& execution) {
                                 resize(batch, {window[0], window[1], window[2], window[3]},
                                        {size.first, size.second}, out, execution);
                             });
    });
    module.def("warp", [](const py::array& images, std::array<double, 4> map, Size size) {
        const BatchView batch = make_batch_view(images);
        return compute_array(DataType::uint8, {batch.count, size.first, size.second}, 1,
                             [&](Output out, const Execution& execution) {
                                 warp(batch, {map[0], map[1], map[2], map[3]},
                                      {size.first, size.second},
                                      static_cast<std::uint8_t*>(out.data), execution);
                             });
    });
    module.def("warp_rgb", [](py::array image, std::array<double, 4> transform, Size size) {
        if (image.ndim() != 2 && image.ndim() != 3)
            throw py::value_error("image must have shape (height, width) or (height, width, 3)");
        const py::ssize_t channel_count = image.ndim() == 3 ? image.shape(2) : 1;
        if (image.strides(1) != channel_count || image.strides(image.ndim() - 1) != 1)
            image = py::array::ensure(image, py::array::c_style);
        BatchView view(image.data(), get_data_type(image.dtype()), 1,
                       {static_cast<std::size_t>(image.shape(0)),
                        static_cast<std::size_t>(image.shape(1) * channel_count)});
        view.row_stride = image.strides(0);
        return compute_array(
            DataType::uint8, {size.first, size.second, 3}, 1, [&](Output out, const Execution&) {
                warp_rgb(view, static_cast<std::size_t>(channel_count),
                         {transform[0], transform[1], transform[2], transform[3]},
                         {size.first, size.second}, static_cast<std::uint8_t*>(out.data));
            });
    });
    module.def("equalize", [](const py::array& images, std::size_t threads) {
        const BatchView batch = make_batch_view(images);
        return compute_array(DataType::uint8, get_batch_shape(batch), threads,
                             [&](Output out, const Execution& execution) {
                                 equalize(batch, static_cast<std::uint8_t*>(out.data), execution);
                             });
    });
    module.def("find_featureless", [](const py::array& images) {
        const BatchView batch = make_batch_view(images);
        return compute_array(
            DataType::uint8, {batch.count}, 1, [&](Output out, const Execution& execution) {
                find_featureless(batch, static_cast<std::uint8_t*>(out.data), execution);
            });
    });
    module.def("tan_triggs", [](const py::array& images, float gamma,
                                std::pair<float, float> sigmas, float alpha, float tau,
                                std::size_t threads) {
        const BatchView batch = make_batch_view(images);
        return compute_array(DataType::float32, get_batch_shape(batch), threads,
                             [&](Output out, const Execution& execution) {
                                 tan_triggs(batch, {gamma, sigmas.first, sigmas.second, alpha, tau},
                                            static_cast<float*>(out.data), execution);
                             });
    });
    module.def("relevance_map", [](const py::array& images, const Contiguous<std::int64_t>& labels,
                                   std::size_t classes, bool with_sign, std::size_t threads) {
        const BatchView batch = make_batch_view(images);
        return compute_array(DataType::float64, {batch.shape.height, batch.shape.width}, threads,
                             [&](Output out, const Execution& execution) {
                                 relevance_map(batch, make_span(labels), classes,
                                               with_sign ? Contrast::signed_t : Contrast::size,
                                               static_cast<double*>(out.data), execution);
                             });
    });
}

}  // namespace quadface::bindings
