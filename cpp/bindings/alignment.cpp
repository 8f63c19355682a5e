#include "quadface/alignment.hpp"

#include <pybind11/complex.h>

#include "arrays.hpp"
#include "quadface/face_sampler.hpp"

namespace quadface::bindings {
namespace {

// Origin, axis and parallax.
using PoseTuple = std::tuple<Complex, Complex, Complex>;

FacePose make_pose(const PoseTuple& values) {
    return {std::get<0>(values), std::get<1>(values), std::get<2>(values)};
}

PoseTuple make_pose_tuple(const FacePose& pose) { return {pose.origin, pose.axis, pose.parallax}; }

void bind_pose(py::module_& module) {
    module.attr("MODEL_LANDMARKS") = model_landmarks;
    module.def("fit_pose", [](const std::vector<Complex>& landmarks) {
        return make_pose_tuple(fit_pose(landmarks));
    });
    module.def("project_point", [](const PoseTuple& pose, Complex point) {
        return make_pose(pose).project_point(point);
    });
}

}  // namespace

void bind_alignment(py::module_& module) {
    bind_pose(module);
    module.def("sample_face_patch", [](const py::array& images, const PoseTuple& pose, Size size,
                                       double half_width, double top, double bottom) {
        const BatchView image = make_batch_view(images);
        const FaceGrid grid{{size.first, size.second}, half_width, top, bottom};
        return compute_array(DataType::uint8, {size.first, size.second}, 1,
                             [&](Output out, const Execution&) {
                                 sample_face_patch(image, make_pose(pose), grid,
                                                   static_cast<std::uint8_t*>(out.data));
                             });
    });
    module.def("align_face", [](const py::array& images, const std::vector<Complex>& landmarks,
                                Size size, const std::string& frame) {
        const BatchView image = make_batch_view(images);
        return compute_array(
            DataType::uint8, {size.first, size.second}, 1, [&](Output out, const Execution&) {
                align_face(image, landmarks, {size.first, size.second}, parse_frame(frame),
                           static_cast<std::uint8_t*>(out.data));
            });
    });
}

}  // namespace quadface::bindings
