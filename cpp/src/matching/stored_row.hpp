// One histogram in the smallest exact representation. Counts take one byte each; those above 255
// are in an overflow list, so that one constant cell does not double the size of a gallery.
#pragma once

#include <cstdint>
#include <vector>

#include "matching/metric.hpp"

namespace quadface {

class StoredRow {
public:
    StoredRow() = default;
    StoredRow(const BatchView& histograms, std::size_t item);

    Precision precision() const { return precision_; }
    // The narrowest type that holds every value.
    DataType narrowest_dtype() const { return narrowest_dtype_; }
    std::size_t bytes() const {
        return sizeof(*this) + values_.capacity() + overflow_.capacity() * sizeof(OverflowEntry);
    }
    void read(std::size_t begin, std::size_t size, Output out) const;

private:
    struct OverflowEntry {
        std::uint32_t bin, count;
    };

    Precision precision_ = Precision::counts;
    DataType stored_ = DataType::uint8, narrowest_dtype_ = DataType::uint8;
    std::vector<std::uint8_t> values_;
    std::vector<OverflowEntry> overflow_;
};

}  // namespace quadface
