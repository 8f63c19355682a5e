// Weighted chi-square: the sum over regions and bins of w (x - y)^2 / (x + y); empty bins add 0.
//
// Terms of counts and floats are computed in single precision and summed in double (relative error
// below 1e-6); other doubles and values of extreme magnitude use double throughout. The summation
// order is fixed, so results are bit-identical for every instruction set and thread count.
#pragma once

#include <span>

#include "quadface/batch_view.hpp"
#include "quadface/execution.hpp"

namespace quadface {

// `a` and `b` are contiguous batches of regions x bins. `weights` is empty or has one entry per
// region. Writes a.count x b.count distances. If `a` is `b`, only one triangle is computed.
void chi_square(const BatchView& a, const BatchView& b, std::span<const double> weights,
                double* out, const Execution& execution = {});

}  // namespace quadface
