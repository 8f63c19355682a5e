// Solves (K + ridge I) b = k for many right-hand sides by Cholesky factorization.
#pragma once

#include <vector>

#include "support/buffer.hpp"

namespace quadface {

class Ridge {
public:
    // `gram` comes from allocate_float_plane and has `size` rows, `stride` apart. Its upper
    // triangle is read, and it is overwritten.
    Ridge(float* gram, std::size_t size, std::size_t stride, float ridge);

    // Replaces k by b in `columns` (size x lanes, a multiple of 16), and writes k.b for each lane.
    void solve(float* columns, std::size_t lanes, float* explained) const;
    // Faster than solve, but back substitution sums in another order and so rounds differently.
    void solve_blocked(float* columns, std::size_t lanes, float* explained) const;

private:
    void substitute_forward(float* columns, std::size_t lanes, float* explained) const;

    std::size_t size_;
    // Row i holds the weights that give unknown i: left of the diagonal for forward substitution,
    // right of it for back substitution, and on it for the right-hand side.
    std::vector<float> weights_;
};

}  // namespace quadface
