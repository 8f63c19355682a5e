#include "matching/shortlist.hpp"

#include <algorithm>
#include <numeric>

#include "matching/representation.hpp"
#include "simd/byte_panel.hpp"
#include "support/parallel.hpp"

namespace quadface {

Shortlist::Shortlist(const MultiScaleLbpPlan& plan, const CollaborativeConfig& config,
                     const TemplateSet& templates, const DenseCellHistograms& probe,
                     const Execution& execution)
    : config_(config),
      templates_(templates),
      descriptor_size_(plan.descriptor_size),
      similarity_(templates.descriptors.size()),
      best_templates_(templates.class_count, SIZE_MAX) {
    const std::vector<Shift> shifts =
        enumerate_shifts(plan.config.margin_units, config.shortlist_max_l1_shift);
    BytePanel panel(shifts.size(), plan.grids.front().tile_bytes);
    panel.fill(
        [&](std::size_t i, std::uint8_t* target) { probe.copy_tile(0, 0, shifts[i], target); });
    const auto score_range = [&](std::size_t begin, std::size_t end) {
        constexpr std::size_t batch_size = 256;
        std::vector<float> products(batch_size * panel.lanes());
        for (; begin < end; begin += batch_size) {
            const std::size_t count = std::min(batch_size, end - begin);
            panel.multiply({&templates.descriptors[begin], count}, 0, 1, products.data());
            for (std::size_t i = 0; i < count; ++i) {
                const float* row = &products[i * panel.lanes()];
                similarity_[begin + i] = *std::max_element(row, row + shifts.size());
            }
        }
    };
    parallel_for(similarity_.size(), shortlist_nanoseconds_per_template, execution, score_range);
    for (std::size_t index = 0; index < similarity_.size(); ++index) {
        std::size_t& best =
            best_templates_[static_cast<std::size_t>(templates.class_indices[index])];
        if (best == SIZE_MAX || is_more_similar(index, best)) best = index;
    }
}

bool Shortlist::is_more_similar(std::size_t a, std::size_t b) const {
    return similarity_[a] != similarity_[b]
               ? similarity_[a] > similarity_[b]
               : is_descriptor_less(templates_, descriptor_size_, a, b);
}

std::vector<std::size_t> Shortlist::select_top(const std::vector<std::size_t>& candidates,
                                               std::size_t count) const {
    std::vector<std::size_t> top(std::min(count, candidates.size()));
    std::partial_sort_copy(candidates.begin(), candidates.end(), top.begin(), top.end(),
                           [this](std::size_t a, std::size_t b) { return is_more_similar(a, b); });
    return top;
}

std::vector<std::size_t> Shortlist::select_templates() const {
    const std::size_t count = config_.shortlist_size;
    std::vector<std::size_t> selection = select_top_classes(
        static_cast<std::size_t>(config_.shortlist_class_fraction * static_cast<double>(count)));
    std::vector<std::size_t> all_indices(similarity_.size());
    std::iota(all_indices.begin(), all_indices.end(), std::size_t{0});
    for (const std::size_t index : select_top(all_indices, count))
        if (selection.size() < count &&
            std::find(selection.begin(), selection.end(), index) == selection.end())
            selection.push_back(index);
    return selection;
}

}  // namespace quadface
