#include "quadface/integral_histogram.hpp"

#include "descriptors/histograms.hpp"
#include "quadface/limits.hpp"
#include "simd/values.hpp"
#include "support/buffer.hpp"
#include "support/parallel.hpp"
#include "support/require.hpp"

namespace quadface {

IntegralHistogram::IntegralHistogram(const BatchView& codes, std::size_t bins, std::size_t cell,
                                     const Execution& execution)
    : count_(codes.count), bins_(bins) {
    limits::require_image_shape(codes.shape);
    require(codes.dtype == DataType::uint8 || codes.dtype == DataType::uint16 ||
                codes.dtype == DataType::uint32,
            "codes must be uint8, uint16 or uint32");
    require(bins >= 1 && bins <= limits::max_bins, "n_bins must be between 1 and ",
            limits::max_bins, ", not ", bins);
    require(cell >= 1, "cell must be at least 1");
    lattice_ = std::make_shared<Lattice>(codes.shape, cell);
    const std::size_t table = lattice_->corners() * bins;
    limits::require_result_fits(4 * static_cast<double>(table) * static_cast<double>(count_));
    tables_.reset(new std::uint32_t[table * count_]);
    parallel_for(count_, static_cast<double>(codes.shape.area() + table), execution,
                 [&](std::size_t begin, std::size_t end) {
                     for (std::size_t i = begin; i < end; ++i) {
                         const auto largest =
                             static_cast<std::size_t>(compute_value_statistics(codes, i).high);
                         require(largest < bins, "codes must be below n_bins (", bins,
                                 "), but one is ", largest);
                         lattice_->integrate(codes, i, bins, tables_.get() + i * table);
                     }
                 });
}

void IntegralHistogram::histograms(const Regions& regions, Output out,
                                   const Execution& execution) const {
    require_same_shape(lattice_->shape(), regions);
    const Regions located = lattice_->locate(regions);
    const std::size_t size = regions.size() * bins_;
    parallel_for(count_, 0.5 * static_cast<double>(regions.rectangles().size() * bins_), execution,
                 [&](std::size_t begin, std::size_t end) {
                     const Buffer<std::uint32_t> scratch(size);
                     for (std::size_t i = begin; i < end; ++i) {
                         const Output image_out{out.at(i * size), out.dtype};
                         std::uint32_t* counts = select_count_buffer(image_out, scratch.data());
                         read_integral(tables_.get() + i * lattice_->corners() * bins_, located,
                                       bins_, counts);
                         store_counts(counts, size, image_out);
                     }
                 });
}

}  // namespace quadface
