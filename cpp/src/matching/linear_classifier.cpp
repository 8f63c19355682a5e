#include "quadface/linear_classifier.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/parallel.hpp"
#include "support/require.hpp"

namespace quadface {
namespace {

// The lanes fix the summation order, so the compiler may vectorize them. Adding each block's sums
// in double precision keeps the error independent of the length.
double compute_dot_product(const float* a, const float* b, std::size_t size) {
    constexpr std::size_t lane_count = 16, block_size = 32 * lane_count;
    double total = 0;
    std::size_t first = 0;
    for (; first + block_size <= size; first += block_size) {
        float sums[lane_count] = {};
        for (std::size_t i = first; i < first + block_size; i += lane_count)
            for (std::size_t lane = 0; lane < lane_count; ++lane)
                sums[lane] += a[i + lane] * b[i + lane];
        for (const float sum : sums) total += sum;
    }
    for (; first < size; ++first) total += a[first] * b[first];
    return total;
}

void apply_softmax(std::span<double> logits) {
    const double max_logit = *std::ranges::max_element(logits);
    double total = 0;
    for (double& value : logits) total += value = std::exp(value - max_logit);
    require(std::isfinite(total), "the classifier's coefficients give logits that are not finite");
    for (double& value : logits) value /= total;
}

}  // namespace

void LinearClassifier::require_valid_sizes(std::size_t feature_count) const {
    require(mean.size() == feature_count, "mean has ", mean.size(), " values; expected ",
            feature_count);
    require(!intercepts.empty() && coefficients.size() == intercepts.size() * feature_count,
            "coefficients has ", coefficients.size(), " values; expected ", intercepts.size(),
            " classes x ", feature_count, " features");
}

void LinearClassifier::compute_probabilities(const BatchView& features, double* out,
                                             const Execution& execution) const {
    require(features.dtype == DataType::uint8 && features.shape.height == 1,
            "features must be rows of uint8");
    const std::size_t size = features.shape.width, class_count = intercepts.size();
    require_valid_sizes(size);
    const auto compute_range = [&](std::size_t begin, std::size_t end) {
        std::vector<float> centred(size);
        for (std::size_t row = begin; row < end; ++row) {
            const auto* bytes = static_cast<const std::uint8_t*>(features.row(row, 0));
            std::transform(mean.begin(), mean.end(), bytes, centred.begin(),
                           [](float offset, float value) { return value - offset; });
            const std::span logits(out + row * class_count, class_count);
            for (std::size_t i = 0; i < class_count; ++i)
                logits[i] = intercepts[i] + compute_dot_product(coefficients.data() + i * size,
                                                                centred.data(), size);
            apply_softmax(logits);
        }
    };
    parallel_for(features.count, 0.15 * static_cast<double>(size * (class_count + 1)), execution,
                 compute_range);
}

}  // namespace quadface
