// The deployment interface, bound so that the tests can compare it with the Python estimators.
#include "quadface/model.hpp"

#include <pybind11/stl/filesystem.h>

#include "arrays.hpp"

namespace quadface::bindings {
namespace {

using Pixels = Contiguous<std::uint8_t>;

ImageView make_image_view(const Pixels& pixels) {
    if (pixels.ndim() != 2) throw py::value_error("the image must have shape (height, width)");
    return {pixels.data(), static_cast<std::size_t>(pixels.shape(0)),
            static_cast<std::size_t>(pixels.shape(1))};
}

Pixels copy_image(const Image& image) {
    return Pixels({image.height, image.width}, image.pixels.data());
}

}  // namespace

void bind_model(py::module_& module) {
    py::class_<Model>(module, "ExportedModel")
        .def(py::init([](const std::filesystem::path& path) { return Model::load(path); }))
        .def("get_labels", &Model::get_labels)
        .def("align",
             [](const Model& model, const Pixels& photo,
                const std::vector<std::array<double, 2>>& landmarks) {
                 std::vector<Point> points;
                 for (const auto& [x, y] : landmarks) points.push_back({x, y});
                 return copy_image(model.align(make_image_view(photo), points));
             })
        .def("resize",
             [](const Model& model, const Pixels& crop) {
                 return copy_image(model.resize(make_image_view(crop)));
             })
        .def("predict", [](const Model& model,
                           const Pixels& face) { return model.predict(make_image_view(face)); })
        .def("rank",
             [](const Model& model, const Pixels& face, std::size_t top) {
                 std::vector<std::pair<std::string, double>> pairs;
                 for (const auto& [label, score] : model.rank(make_image_view(face), top))
                     pairs.emplace_back(label, score);
                 return pairs;
             })
        .def("identify",
             [](const Model& model, const Pixels& face) {
                 return model.identify(make_image_view(face)).label;
             })
        .def("verify", [](const Model& model, const Pixels& face, const std::string& label) {
            const Verification result = model.verify(make_image_view(face), label);
            return std::pair{result.accepted, result.score};
        });
}

}  // namespace quadface::bindings
