// The templates that a probe is regressed on, in an order that does not depend on enrolment. Each
// version of the matcher derives its scores from this class.
#pragma once

#include <optional>
#include <vector>

#include "descriptors/dense_cell_histograms.hpp"
#include "matching/ridge.hpp"
#include "quadface/collaborative_matcher.hpp"
#include "simd/byte_panel.hpp"

namespace quadface {

class Representation {
public:
    // `selection` holds indices into `templates`.
    Representation(const MultiScaleLbpPlan& plan, const CollaborativeConfig& config,
                   const TemplateSet& templates, std::vector<std::size_t> selection);
    virtual ~Representation() = default;

    // The class indices of the selection, ascending.
    const std::vector<std::int64_t>& get_classes() const { return classes_; }
    // The index of a class in get_classes().
    std::optional<std::size_t> find_class_index(std::int64_t class_index) const;
    // One score per entry of get_classes().
    virtual std::vector<float> compute_scores(const DenseCellHistograms& probe) const = 0;

protected:
    struct Regression {
        std::vector<float> class_size_weights;
        Ridge ridge;
    };

    // Fills `panel` with one tile of each template, and writes the upper triangle of their Gram
    // matrix with a row stride of panel.lanes().
    void compute_gram_matrix(const GridPlan& grid, std::size_t tile, BytePanel& panel,
                             float* gram) const;
    // Overwrites `gram`.
    Regression factorize(float* gram, std::size_t stride, float ridge) const;

    const MultiScaleLbpPlan& plan_;
    const CollaborativeConfig& config_;
    // Equal descriptors have one row, so that their classes do not split its coefficient.
    std::vector<const std::uint8_t*> descriptors_;
    std::vector<std::int64_t> classes_;
    std::vector<std::vector<std::size_t>> rows_by_class_;  // each ascending

private:
    std::vector<float> compute_class_size_weights(const float* gram, std::size_t stride) const;
};

// Scales a tile's squared norm to approximately 1.
float compute_unit_scale(const MultiScaleLbpPlan& plan, const GridPlan& grid);

// The indices of the shifts within a Chebyshev `distance` of `centre`.
std::vector<std::size_t> list_shifts_near(const std::vector<Shift>& shifts, Shift centre,
                                          int distance);

// For each global shift, the indices of the shifts within max_tile_shift of it.
std::vector<std::vector<std::size_t>> list_local_shifts(const std::vector<Shift>& shifts,
                                                        const MatcherConfig& matcher);

// Orders templates by content, then class, so that enrolment order cannot affect a result.
bool is_descriptor_less(const TemplateSet& templates, std::size_t descriptor_size, std::size_t a,
                        std::size_t b);

}  // namespace quadface
