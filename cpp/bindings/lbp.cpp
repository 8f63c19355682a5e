#include "quadface/lbp.hpp"

#include "arrays.hpp"
#include "quadface/integral_histogram.hpp"

namespace quadface::bindings {

void bind_lbp(py::module_& module) {
    py::class_<Lbp>(module, "Lbp")
        .def(py::init(
            [](int points, double radius, std::string_view sampling, std::string_view mapping) {
                return Lbp(points, radius, parse_sampling(sampling), parse_mapping(mapping));
            }))
        .def("bins", &Lbp::bins)
        .def("smallest_rotations",
             [](const Lbp& lbp) {
                 const auto patterns = lbp.smallest_rotations();
                 return py::array_t<std::uint32_t>(static_cast<py::ssize_t>(patterns.size()),
                                                   patterns.data());
             })
        .def("codes",
             [](const Lbp& lbp, const py::array& images, std::size_t threads) {
                 const BatchView batch = make_batch_view(images);
                 return compute_array(lbp.code_dtype(),
                                      {batch.count, batch.shape.height, batch.shape.width}, threads,
                                      [&](Output out, const Execution& execution) {
                                          lbp.codes(batch, out, execution);
                                      });
             })
        .def("histograms", [](const Lbp& lbp, const py::array& images, const Regions& regions,
                              const py::dtype& dtype, std::size_t threads) {
            const BatchView batch = make_batch_view(images);
            return compute_array(get_data_type(dtype), {batch.count, regions.size(), lbp.bins()},
                                 threads, [&](Output out, const Execution& execution) {
                                     lbp.histograms(batch, regions, out, execution);
                                 });
        });

    py::class_<IntegralHistogram>(module, "IntegralHistogram")
        .def(py::init(
            [](const py::array& codes, std::size_t bins, std::size_t cell, std::size_t threads) {
                const BatchView batch = make_batch_view(codes);
                return run_without_gil(threads, [&](const Execution& execution) {
                    return IntegralHistogram(batch, bins, cell, execution);
                });
            }))
        .def("histograms", [](const IntegralHistogram& integral, const Regions& regions,
                              const py::dtype& dtype, std::size_t threads) {
            return compute_array(get_data_type(dtype),
                                 {integral.count(), regions.size(), integral.bins()}, threads,
                                 [&](Output out, const Execution& execution) {
                                     integral.histograms(regions, out, execution);
                                 });
        });
}

}  // namespace quadface::bindings
