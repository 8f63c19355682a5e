// Local binary patterns. A bit is 1 where the neighbour is at least the centre; bit 0 is east,
// then anticlockwise. Borders repeat the edge pixel, so codes and regions share coordinates.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "quadface/batch_view.hpp"
#include "quadface/execution.hpp"
#include "quadface/lbp_options.hpp"
#include "quadface/regions.hpp"

namespace quadface {

// From the enumerator's name. Both throw std::invalid_argument for an unknown one.
Sampling parse_sampling(std::string_view name);
Mapping parse_mapping(std::string_view name);

struct LbpPlan;

// Immutable and thread-safe. Pixels are uint8, uint16, float or double.
class Lbp {
public:
    explicit Lbp(int points = 8, double radius = 1, Sampling sampling = Sampling::square,
                 Mapping mapping = Mapping::u2);

    std::size_t bins() const;
    // The smallest unsigned type that holds every code.
    DataType code_dtype() const;
    // For Mapping::ri, the bit pattern of each code.
    std::span<const std::uint32_t> smallest_rotations() const;

    // Writes count x height x width codes of code_dtype().
    void codes(const BatchView& images, Output out, const Execution& execution = {}) const;

    // Writes count x regions x bins counts as int32, uint16 or uint8.
    // Throws std::invalid_argument if a count does not fit.
    void histograms(const BatchView& images, const Regions& regions, Output out,
                    const Execution& execution = {}) const;

private:
    std::shared_ptr<const LbpPlan> plan_;
};

}  // namespace quadface
