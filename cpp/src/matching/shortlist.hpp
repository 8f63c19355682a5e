// Selects the templates of a large gallery that a probe is regressed on. This step is approximate.
#pragma once

#include <vector>

#include "descriptors/dense_cell_histograms.hpp"
#include "quadface/collaborative_matcher.hpp"

namespace quadface {

inline constexpr double shortlist_nanoseconds_per_template = 250;

class Shortlist {
public:
    // The similarity of a template is its maximum dot product with the probe's shifted first grid.
    Shortlist(const MultiScaleLbpPlan& plan, const CollaborativeConfig& config,
              const TemplateSet& templates, const DenseCellHistograms& probe,
              const Execution& execution);

    // shortlist_size template indices. The first shortlist_class_fraction of them are the best
    // templates of distinct classes, so that one large class cannot fill the shortlist.
    std::vector<std::size_t> select_templates() const;
    std::size_t get_best_template(std::int64_t class_index) const {
        return best_templates_[static_cast<std::size_t>(class_index)];
    }
    // The best template of each of the `count` most similar classes, best first.
    std::vector<std::size_t> select_top_classes(std::size_t count) const {
        return select_top(best_templates_, count);
    }

private:
    bool is_more_similar(std::size_t a, std::size_t b) const;
    std::vector<std::size_t> select_top(const std::vector<std::size_t>& candidates,
                                        std::size_t count) const;

    const CollaborativeConfig& config_;
    const TemplateSet& templates_;
    std::size_t descriptor_size_;
    std::vector<float> similarity_;
    std::vector<std::size_t> best_templates_;  // one per class
};

}  // namespace quadface
