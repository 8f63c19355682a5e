#include <algorithm>

#include "arrays.hpp"
#include "quadface/chi_square.hpp"
#include "quadface/chi_square_index.hpp"
#include "quadface/cosine_index.hpp"
#include "quadface/linear_classifier.hpp"
#include "quadface/neighbour_vote.hpp"

namespace quadface::bindings {
namespace {

using Indices = Contiguous<std::int64_t>;

template <class Index, class Probes>
py::tuple search_index(const Index& index, const Probes& probes, std::size_t k,
                       const Indices& probe_groups, const Indices& gallery_groups,
                       std::size_t threads) {
    const Groups groups{make_span(probe_groups), make_span(gallery_groups)};
    const Neighbours neighbours = run_without_gil(threads, [&](const Execution& execution) {
        return index.search(probes, k, groups, execution);
    });
    const std::vector<std::size_t> shape{neighbours.indices.size() / neighbours.k, neighbours.k};
    return py::make_tuple(py::array_t<double>(shape, neighbours.distances.data()),
                          py::array_t<std::int64_t>(shape, neighbours.indices.data()));
}

void bind_cosine_index(py::module_& module) {
    py::class_<CosineIndex>(module, "CosineIndex")
        .def(py::init<std::size_t>())
        .def("__len__", &CosineIndex::size)
        .def("dimension", &CosineIndex::dimension)
        .def("bytes", &CosineIndex::bytes)
        .def("append",
             [](const CosineIndex& index, const Contiguous<float>& vectors, std::size_t threads) {
                 return run_without_gil(threads, [&](const Execution& execution) {
                     return index.append(make_span(vectors), execution);
                 });
             })
        .def("search",
             [](const CosineIndex& index, const Contiguous<float>& probes, std::size_t k,
                const Indices& probe_groups, const Indices& gallery_groups, std::size_t threads) {
                 return search_index(index, make_span(probes), k, probe_groups, gallery_groups,
                                     threads);
             })
        .def("copy_rows", [](const CosineIndex& index, const Indices& indices) {
            const auto rows = make_span(indices);
            return compute_array(
                DataType::float32, {rows.size(), index.dimension()}, 1,
                [&](Output out, const Execution&) {
                    auto* target = static_cast<float*>(out.data);
                    for (const std::int64_t row : rows)
                        target =
                            std::ranges::copy(index.get_row(static_cast<std::size_t>(row)), target)
                                .out;
                });
        });
}

py::array copy_stored_rows(const ChiSquareIndex& index) {
    // The size is read first: rows added concurrently can only widen the data type.
    const auto [count, dtype] = run_without_gil(
        1, [&](const Execution&) { return std::pair{index.size(), index.dtype()}; });
    return compute_array(
        dtype, {count, index.shape().height, index.shape().width}, 1,
        [&, rows = count](Output out, const Execution&) { index.copy_rows(rows, out); });
}

py::tuple rank_classes(const ChiSquareIndex& index, const py::array& probes,
                       const Indices& class_indices, std::size_t neighbour_count, std::size_t top,
                       const Indices& groups, std::size_t threads) {
    const BatchView batch = make_batch_view(probes);
    const NeighbourVote vote{index, make_span(class_indices), neighbour_count};
    const Groups excluded{make_span(groups), make_span(groups)};
    return compute_class_ranking(batch.count, top, threads, [&](auto&&... outputs) {
        vote.rank_classes(batch, top, excluded, outputs...);
    });
}

py::array compute_class_probabilities(const py::array_t<std::uint8_t, 0>& features,
                                      const Contiguous<float>& mean,
                                      const Contiguous<float>& coefficients,
                                      const Contiguous<double>& intercepts, std::size_t threads) {
    if (features.ndim() != 2 || features.strides(1) != 1)
        throw py::value_error("features must be 2-D, with a contiguous last axis");
    BatchView batch(features.data(), static_cast<std::size_t>(features.shape(0)),
                    {1, static_cast<std::size_t>(features.shape(1))});
    batch.item_stride = features.strides(0);
    const LinearClassifier classifier{make_span(mean), make_span(coefficients),
                                      make_span(intercepts)};
    return compute_array(DataType::float64, {batch.count, classifier.intercepts.size()}, threads,
                         [&](Output out, const Execution& execution) {
                             classifier.compute_probabilities(batch, static_cast<double*>(out.data),
                                                              execution);
                         });
}

}  // namespace

void bind_matching(py::module_& module) {
    bind_cosine_index(module);
    module.def("compute_class_probabilities", &compute_class_probabilities);
    module.def("chi_square", [](const py::array& a, const py::array& b,
                                const Contiguous<double>& weights, std::size_t threads) {
        const BatchView rows = make_batch_view(a), columns = make_batch_view(b);
        return compute_array(DataType::float64, {rows.count, columns.count}, threads,
                             [&](Output out, const Execution& execution) {
                                 chi_square(rows, columns, make_span(weights),
                                            static_cast<double*>(out.data), execution);
                             });
    });

    // No method waits for the index's mutex while holding the GIL, which the mutex's owner may
    // need.
    const py::call_guard<py::gil_scoped_release> release_gil;
    py::class_<ChiSquareIndex>(module, "ChiSquareIndex")
        .def(py::init([](Size shape, const Contiguous<double>& weights) {
            return ChiSquareIndex({shape.first, shape.second}, make_span(weights));
        }))
        .def("__len__", &ChiSquareIndex::size, release_gil)
        .def("bytes", &ChiSquareIndex::bytes, release_gil)
        .def("rows", &copy_stored_rows)
        .def("rank_classes", &rank_classes)
        .def("search",
             [](const ChiSquareIndex& index, const py::array& probes, std::size_t k,
                const Indices& probe_groups, const Indices& gallery_groups, std::size_t threads) {
                 return search_index(index, make_batch_view(probes), k, probe_groups,
                                     gallery_groups, threads);
             })
        .def("add", [](ChiSquareIndex& index, const py::array& histograms, std::size_t threads) {
            const BatchView batch = make_batch_view(histograms);
            run_without_gil(threads,
                            [&](const Execution& execution) { index.add(batch, execution); });
        });
}

}  // namespace quadface::bindings
