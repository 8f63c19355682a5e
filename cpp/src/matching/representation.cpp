#include "matching/representation.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace quadface {
namespace {

// For a multiple of 0.25 in [-1, 0]. Unlike std::pow, square roots round alike on every platform.
double compute_quarter_power(double base, double exponent) {
    const auto quarters = static_cast<int>(-4 * exponent);
    const double root = std::sqrt(base);
    return 1 / ((quarters & 4 ? base : 1) * (quarters & 2 ? root : 1) *
                (quarters & 1 ? std::sqrt(root) : 1));
}

}  // namespace

float compute_unit_scale(const MultiScaleLbpPlan& plan, const GridPlan& grid) {
    const float norm = plan.config.quantization_scale;
    return static_cast<float>(simd::unit_bins) /
           (static_cast<float>(grid.tile_bytes) * norm * norm);
}

std::vector<std::size_t> list_shifts_near(const std::vector<Shift>& shifts, Shift centre,
                                          int distance) {
    std::vector<std::size_t> indices;
    for (std::size_t i = 0; i < shifts.size(); ++i)
        if (std::max(std::abs(shifts[i].dy - centre.dy), std::abs(shifts[i].dx - centre.dx)) <=
            distance)
            indices.push_back(i);
    return indices;
}

std::vector<std::vector<std::size_t>> list_local_shifts(const std::vector<Shift>& shifts,
                                                        const MatcherConfig& matcher) {
    std::vector<std::vector<std::size_t>> neighbourhoods;
    for (const std::size_t i :
         list_shifts_near(shifts, {0, 0}, matcher.max_shift - matcher.max_tile_shift))
        neighbourhoods.push_back(list_shifts_near(shifts, shifts[i], matcher.max_tile_shift));
    return neighbourhoods;
}

bool is_descriptor_less(const TemplateSet& templates, std::size_t descriptor_size, std::size_t a,
                        std::size_t b) {
    const int order =
        std::memcmp(templates.descriptors[a], templates.descriptors[b], descriptor_size);
    return order != 0 ? order < 0 : templates.class_indices[a] < templates.class_indices[b];
}

Representation::Representation(const MultiScaleLbpPlan& plan, const CollaborativeConfig& config,
                               const TemplateSet& templates, std::vector<std::size_t> selection)
    : plan_(plan), config_(config) {
    std::sort(selection.begin(), selection.end(), [&](std::size_t a, std::size_t b) {
        return is_descriptor_less(templates, plan.descriptor_size, a, b);
    });
    for (const std::size_t index : selection) classes_.push_back(templates.class_indices[index]);
    std::sort(classes_.begin(), classes_.end());
    classes_.erase(std::unique(classes_.begin(), classes_.end()), classes_.end());
    rows_by_class_.resize(classes_.size());
    for (const std::size_t index : selection) {
        const std::uint8_t* descriptor = templates.descriptors[index];
        if (descriptors_.empty() ||
            std::memcmp(descriptors_.back(), descriptor, plan.descriptor_size) != 0)
            descriptors_.push_back(descriptor);
        std::vector<std::size_t>& rows =
            rows_by_class_[*find_class_index(templates.class_indices[index])];
        if (rows.empty() || rows.back() != descriptors_.size() - 1)
            rows.push_back(descriptors_.size() - 1);
    }
}

void Representation::compute_gram_matrix(const GridPlan& grid, std::size_t tile, BytePanel& panel,
                                         float* gram) const {
    const std::size_t offset = grid.get_tile_offset(tile), row_count = descriptors_.size();
    panel.fill([&](std::size_t i, std::uint8_t* target) {
        std::memcpy(target, descriptors_[i] + offset, grid.tile_bytes);
    });
    for (std::size_t row = 0; row < row_count; row += simd::panel_lanes)
        panel.multiply({&descriptors_[row], std::min(simd::panel_lanes, row_count - row)}, offset,
                       compute_unit_scale(plan_, grid), gram + row * panel.lanes(), row);
}

Representation::Regression Representation::factorize(float* gram, std::size_t stride,
                                                     float ridge) const {
    // The weights come first, because Ridge overwrites `gram`.
    return {compute_class_size_weights(gram, stride), {gram, descriptors_.size(), stride, ridge}};
}

std::optional<std::size_t> Representation::find_class_index(std::int64_t class_index) const {
    const auto position = std::lower_bound(classes_.begin(), classes_.end(), class_index);
    if (position == classes_.end() || *position != class_index) return std::nullopt;
    return static_cast<std::size_t>(position - classes_.begin());
}

// The largest class contributes most to the reconstruction of any probe, so its sum is scaled down.
// n templates with mean correlation r have an effective sample size of n / (1 + (n - 1) r).
std::vector<float> Representation::compute_class_size_weights(const float* gram,
                                                              std::size_t stride) const {
    const std::size_t row_count = descriptors_.size(), class_count = classes_.size();
    std::vector<float> weights(class_count, 1.0f);
    if (class_count >= row_count) return weights;
    const auto squared_distance = [&](std::size_t i, std::size_t j) {
        return double{gram[i * stride + i]} + gram[j * stride + j] - 2.0 * gram[i * stride + j];
    };
    const auto count_pairs = [](std::size_t count) {
        return static_cast<double>(count * (count - 1) / 2);
    };
    // Sums of this few floats are exact in double, so the order of the classes has no effect.
    std::vector<double> within(class_count);
    double between = 0, between_pair_count = count_pairs(row_count);
    for (std::size_t i = 0; i < row_count; ++i)
        for (std::size_t j = i + 1; j < row_count; ++j) between += squared_distance(i, j);
    for (std::size_t index = 0; index < class_count; ++index) {
        const std::vector<std::size_t>& rows = rows_by_class_[index];
        for (std::size_t i = 0; i < rows.size(); ++i)
            for (std::size_t j = i + 1; j < rows.size(); ++j)
                within[index] += squared_distance(rows[i], rows[j]);
        between -= within[index];
        between_pair_count -= count_pairs(rows.size());
    }
    if (between_pair_count <= 0 || between <= 0) return weights;
    for (std::size_t index = 0; index < class_count; ++index) {
        const std::size_t size = rows_by_class_[index].size();
        if (size == 1) continue;
        const auto count = static_cast<double>(size);
        const double correlation = std::clamp(
            1 - within[index] / count_pairs(size) * between_pair_count / between, 0.0, 1.0);
        weights[index] = static_cast<float>(compute_quarter_power(
            count / (1 + (count - 1) * correlation), config_.class_size_exponent));
    }
    return weights;
}

}  // namespace quadface
