// Validation of a CollaborativeConfig.
#pragma once

#include "quadface/collaborative_matcher.hpp"

namespace quadface {

// Throws std::invalid_argument unless `config` is in range and applies to `extractor`.
void require_valid_config(const CollaborativeConfig& config, const MultiScaleLbpConfig& extractor);

}  // namespace quadface
