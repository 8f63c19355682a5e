#include "arrays.hpp"
#include "quadface/patch_tracking.hpp"

namespace quadface::bindings {
namespace {

using Pixels = py::array_t<std::uint8_t, py::array::c_style>;

// The channels of a pixel are adjacent values in a row of the view.
BatchView make_image_view(const Pixels& image) {
    if (image.ndim() != 2 && image.ndim() != 3)
        throw py::value_error("an image must have shape (height, width) or (height, width, 3)");
    const py::ssize_t row_length = image.shape(1) * (image.ndim() == 3 ? image.shape(2) : 1);
    return {image.data(),
            1,
            {static_cast<std::size_t>(image.shape(0)), static_cast<std::size_t>(row_length)}};
}

}  // namespace

void bind_tracking(py::module_& module) {
    module.def("sample_gray", [](const Pixels& image, std::array<double, 4> window, Size size) {
        const BatchView view = make_image_view(image);
        const auto channel_count = static_cast<std::size_t>(image.ndim() == 3 ? image.shape(2) : 1);
        return compute_array(
            DataType::uint8, {size.first, size.second}, 1, [&](Output out, const Execution&) {
                sample_gray(view, channel_count, {window[0], window[1], window[2], window[3]},
                            {size.first, size.second}, static_cast<std::uint8_t*>(out.data));
            });
    });
    module.def("match_patch", [](const Pixels& region, const Pixels& patch) {
        const PatchMatch match = match_patch(make_image_view(region), make_image_view(patch));
        return std::tuple(match.x, match.y, match.correlation);
    });
}

}  // namespace quadface::bindings
