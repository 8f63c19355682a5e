// Version 1 of the matcher: a weighted sum of per-tile regressions, each over all its shifts.
#pragma once

#include "matching/representation.hpp"

namespace quadface {

class CollaborativeRepresentation : public Representation {
public:
    CollaborativeRepresentation(const MultiScaleLbpPlan& plan, const CollaborativeConfig& config,
                                const TemplateSet& templates, std::vector<std::size_t> selection);

    std::vector<float> compute_scores(const DenseCellHistograms& probe) const override;

private:
    void add_scores(const MatcherConfig& matcher, const Regression* tiles,
                    const DenseCellHistograms& probe, std::vector<float>& totals) const;

    std::vector<Regression> tiles_;  // in the order of config_.matchers
};

}  // namespace quadface
