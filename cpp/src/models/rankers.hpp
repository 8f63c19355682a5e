// Each exported estimator as a ranking of classes, built from the parts that Python also calls.
#pragma once

#include <memory>

#include "models/export_entries.hpp"
#include "quadface/collaborative_matcher.hpp"

namespace quadface {

class ClassRanker {
public:
    virtual ~ClassRanker() = default;
    // Writes `top` class indices and scores for one face, best first.
    virtual void rank_classes(const BatchView& face, std::size_t top, std::int64_t* class_indices,
                              double* scores) const = 0;
    // Null for a classifier.
    virtual const CollaborativeMatcher* get_matcher() const { return nullptr; }
};

// Takes the estimator's entries. Every class index that it returns is below `class_count`.
std::unique_ptr<const ClassRanker> build_ranker(const std::string& estimator_name,
                                                ExportEntries& entries, Shape face_shape,
                                                std::size_t class_count);

}  // namespace quadface
