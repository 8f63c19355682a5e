#include "matching/stored_row.hpp"

#include "simd/values.hpp"

namespace quadface {

StoredRow::StoredRow(const BatchView& histograms, std::size_t item) {
    const simd::ValueStatistics values = compute_value_statistics(histograms, item);
    precision_ = select_precision(values, histograms.dtype, "histograms");
    if (precision_ != Precision::counts)
        narrowest_dtype_ = precision_ == Precision::single ? DataType::float32 : DataType::float64;
    else if (values.high > 255)
        narrowest_dtype_ = values.high > 65535 ? DataType::uint32 : DataType::uint16;
    stored_ = narrowest_dtype_;

    const std::size_t bins = histograms.shape.area();
    if (narrowest_dtype_ == DataType::uint16) {
        std::vector<std::uint16_t> counts(bins);
        read_item(histograms, item, counts.data());
        const auto overflow = static_cast<std::size_t>(
            std::count_if(counts.begin(), counts.end(), [](auto count) { return count > 255; }));
        if (overflow * sizeof(OverflowEntry) < bins / 2) {
            stored_ = DataType::uint8;
            values_.assign(counts.begin(), counts.end());
            overflow_.reserve(overflow);
            for (std::uint32_t bin = 0; overflow_.size() < overflow; ++bin)
                if (counts[bin] > 255) overflow_.push_back({bin, counts[bin]});
            return;
        }
    }
    values_.resize(bins * get_item_size(stored_));
    read_item(histograms, item, {values_.data(), stored_});
}

void StoredRow::read(std::size_t begin, std::size_t size, Output out) const {
    const auto convert = simd::get_kernels().convert;
    convert(values_.data() + begin * get_item_size(stored_), stored_, size, out.data, out.dtype);
    auto overflow =
        std::partition_point(overflow_.begin(), overflow_.end(),
                             [&](const OverflowEntry& entry) { return entry.bin < begin; });
    for (; overflow != overflow_.end() && overflow->bin < begin + size; ++overflow) {
        // Searches read floats, and a kernel call per entry would cost more than the entire row.
        if (out.dtype == DataType::float32)
            static_cast<float*>(out.data)[overflow->bin - begin] =
                static_cast<float>(overflow->count);
        else
            convert(&overflow->count, DataType::uint32, 1, out.at(overflow->bin - begin),
                    out.dtype);
    }
}

}  // namespace quadface
