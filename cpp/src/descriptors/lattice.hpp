// The rows and columns at which an integral histogram is stored. Their spacing may vary.
#pragma once

#include <cstdint>
#include <vector>

#include "quadface/regions.hpp"

namespace quadface {

class Lattice {
public:
    // A line at every multiple of `cell`.
    Lattice(Shape shape, std::size_t cell);
    // The coarsest lattice on which all these regions lie.
    explicit Lattice(const Regions& regions);

    Shape shape() const { return {rows_.back(), cols_.back()}; }
    std::size_t corners() const { return rows_.size() * cols_.size(); }

    // Fills corners() x bins cumulative counts from one item of `codes`.
    void integrate(const BatchView& codes, std::size_t item, std::size_t bins,
                   std::uint32_t* table) const;
    // The same regions in units of lattice lines. Throws if one is off the lattice.
    Regions locate(const Regions& regions) const;

private:
    void assign_columns();

    std::vector<std::size_t> rows_, cols_;
    std::vector<std::uint32_t> column_to_corner_;  // for each column of pixels
};

// Writes regions x bins counts from a table, for regions given by Lattice::locate.
void read_integral(const std::uint32_t* table, const Regions& located, std::size_t bins,
                   std::uint32_t* counts);

}  // namespace quadface
