#include "arrays.hpp"
#include "quadface/collaborative_matcher.hpp"

namespace quadface::bindings {
namespace {

using Bytes = Contiguous<std::uint8_t>;
using Indices = Contiguous<std::int64_t>;

py::tuple compute_descriptors(const MultiScaleLbpExtractor& extractor, const py::array& images,
                              const Bytes& reference, std::size_t threads) {
    const BatchView batch = make_batch_view(images);
    py::array shifts = allocate_array(DataType::int32, {batch.count, 2});
    auto* shift_data = static_cast<Shift*>(shifts.mutable_data());
    py::array descriptors =
        compute_array(DataType::uint8, {batch.count, extractor.get_descriptor_size()}, threads,
                      [&](Output out, const Execution& execution) {
                          extractor.compute_descriptors(batch, make_span(reference),
                                                        static_cast<std::uint8_t*>(out.data),
                                                        shift_data, execution);
                      });
    return py::make_tuple(descriptors, shifts);
}

void require_descriptor_shape(const Bytes& descriptors, std::size_t size) {
    if (descriptors.ndim() != 2 || static_cast<std::size_t>(descriptors.shape(1)) != size)
        throw py::value_error("descriptors must have shape (n, " + std::to_string(size) + ")");
}

// Owns the arrays that the matcher borrows.
struct BoundMatcher {
    std::vector<Bytes> chunks;
    CollaborativeMatcher matcher;
    std::size_t descriptor_size;
};

BoundMatcher build_matcher(const MultiScaleLbpExtractor& extractor, const Parameters& parameters,
                           std::vector<Bytes> chunks, const Indices& class_indices,
                           std::size_t class_count) {
    const std::size_t size = extractor.get_descriptor_size();
    const auto indices = make_span(class_indices);
    TemplateSet templates{{}, {indices.begin(), indices.end()}, class_count};
    for (const Bytes& chunk : chunks) {
        require_descriptor_shape(chunk, size);
        for (py::ssize_t row = 0; row < chunk.shape(0); ++row)
            templates.descriptors.push_back(chunk.data() + static_cast<std::size_t>(row) * size);
    }
    CollaborativeMatcher matcher = run_without_gil(1, [&](const Execution&) {
        return CollaborativeMatcher(extractor, CollaborativeConfig::parse(parameters),
                                    std::move(templates));
    });
    return {std::move(chunks), std::move(matcher), size};
}

// Calls identify(class_indices, scores, execution) on new arrays of shape (count, top).
template <class Identify>
py::tuple compute_ranking(std::size_t count, std::size_t top, std::size_t threads,
                          Identify identify) {
    py::array class_indices = allocate_array(DataType::int64, {count, top});
    auto* index_data = static_cast<std::int64_t*>(class_indices.mutable_data());
    py::array scores = compute_array(
        DataType::float64, {count, top}, threads, [&](Output out, const Execution& execution) {
            identify(index_data, static_cast<double*>(out.data), execution);
        });
    return py::make_tuple(class_indices, scores);
}

py::tuple identify_probes(const BoundMatcher& bound, const py::array& probes, std::size_t top,
                          std::size_t threads) {
    const BatchView batch = make_batch_view(probes);
    return compute_ranking(batch.count, top, threads, [&](auto&&... outputs) {
        bound.matcher.identify(batch, top, outputs...);
    });
}

py::tuple identify_descriptors(const BoundMatcher& bound, const Bytes& descriptors, std::size_t top,
                               std::size_t threads) {
    require_descriptor_shape(descriptors, bound.descriptor_size);
    return compute_ranking(
        static_cast<std::size_t>(descriptors.shape(0)), top, threads, [&](auto&&... outputs) {
            bound.matcher.identify_descriptors(make_span(descriptors), top, outputs...);
        });
}

py::array verify_probes(const BoundMatcher& bound, const py::array& probes, const Indices& claims,
                        std::size_t threads) {
    const BatchView batch = make_batch_view(probes);
    return compute_array(DataType::float64, {make_span(claims).size()}, threads,
                         [&](Output out, const Execution& execution) {
                             bound.matcher.verify(batch, make_span(claims),
                                                  static_cast<double*>(out.data), execution);
                         });
}

}  // namespace

void bind_faces(py::module_& module) {
    py::class_<MultiScaleLbpExtractor>(module, "MultiScaleLbpExtractor")
        .def(py::init([](const Parameters& parameters) {
            return MultiScaleLbpExtractor(MultiScaleLbpConfig::parse(parameters));
        }))
        .def("get_descriptor_size", &MultiScaleLbpExtractor::get_descriptor_size)
        .def("get_grid_shape", &MultiScaleLbpExtractor::get_grid_shape)
        .def("compute_mirror_permutation",
             [](const MultiScaleLbpExtractor& extractor) {
                 return copy_to_array(extractor.compute_mirror_permutation());
             })
        .def("compute_descriptors", &compute_descriptors);
    py::class_<BoundMatcher>(module, "CollaborativeMatcher")
        .def(py::init(&build_matcher))
        .def("identify", &identify_probes)
        .def("identify_descriptors", &identify_descriptors)
        .def("verify", &verify_probes);
}

}  // namespace quadface::bindings
