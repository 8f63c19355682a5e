// Class probabilities from byte features: softmax(coefficients (x - mean) + intercepts).
#pragma once

#include <span>

#include "quadface/batch_view.hpp"
#include "quadface/execution.hpp"

namespace quadface {

struct LinearClassifier {
    std::span<const float> mean;          // one per feature
    std::span<const float> coefficients;  // classes x features
    std::span<const double> intercepts;   // one per class

    // Throws std::invalid_argument unless the sizes agree with each other and `feature_count`.
    void require_valid_sizes(std::size_t feature_count) const;

    // `features` are uint8 rows of shape 1 x features. Writes count x classes probabilities, which
    // do not depend on the other rows.
    void compute_probabilities(const BatchView& features, double* out,
                               const Execution& execution = {}) const;
};

}  // namespace quadface
