#include "matching/collaborative_config.hpp"

#include "support/parameter_reader.hpp"

namespace quadface {
namespace {

// These bound the memory that a config from a file can request.
constexpr std::size_t max_matcher_count = 8, max_shortlist_size = 4096;

void require_valid_elastic_config(const CollaborativeConfig& config,
                                  const MultiScaleLbpConfig& extractor) {
    require(config.matchers.size() == 2 && config.matchers[1].max_tile_shift == 0 &&
                extractor.grids[config.matchers[1].grid_index].tiles_per_side == 1,
            "version 2 needs two matchers, the second with one tile and max_tile_shift 0");
    require(config.max_l1_shift >=
                2 * (config.matchers[0].max_shift - config.matchers[0].max_tile_shift),
            "max_l1_shift must include every global shift of the first matcher");
    const ElasticConfig& elastic = config.elastic;
    require(elastic.max_full_size >= config.shortlist_size &&
                elastic.max_full_size <= max_shortlist_size,
            "max_full_size must be between shortlist_size and ", max_shortlist_size);
    require(elastic.elastic_weight > 0 && elastic.residual_floor > 0 &&
                elastic.mirror_weight >= 0 && config.matchers[0].weight >= 0 &&
                config.matchers[1].weight >= 0,
            "elastic_weight and residual_floor must be positive, and no weight may be negative");
    require(elastic.guided_class_count >= 1, "guided_class_count must be at least 1");
    require(elastic.elastic_coarse_fraction >= 0 && elastic.elastic_coarse_fraction <= 1,
            "elastic_coarse_fraction must be between 0 and 1");
    require(
        elastic.min_lighting_ratio < elastic.max_lighting_ratio && elastic.max_mirror_ratio > 1,
        "max_lighting_ratio must exceed min_lighting_ratio, and max_mirror_ratio must exceed 1");
}

}  // namespace

CollaborativeConfig CollaborativeConfig::parse(const Parameters& parameters) {
    ParameterReader reader(parameters);
    CollaborativeConfig config;
    reader.read_list("matchers", "grid_index", [&](const std::string& prefix) {
        MatcherConfig& matcher = config.matchers.emplace_back();
        reader.read(prefix + "grid_index", matcher.grid_index);
        reader.read(prefix + "max_shift", matcher.max_shift);
        reader.read(prefix + "max_tile_shift", matcher.max_tile_shift);
        reader.read(prefix + "ridge", matcher.ridge);
        reader.read(prefix + "residual_weight", matcher.residual_weight);
        reader.read(prefix + "weight", matcher.weight);
    });
    reader.read("version", config.version);
    reader.read("max_l1_shift", config.max_l1_shift);
    reader.read("class_size_exponent", config.class_size_exponent);
    reader.read("shortlist_size", config.shortlist_size);
    reader.read("shortlist_max_l1_shift", config.shortlist_max_l1_shift);
    reader.read("shortlist_class_fraction", config.shortlist_class_fraction);
    if (config.version == 2) {
        reader.read("elastic.max_full_size", config.elastic.max_full_size);
        reader.read("elastic.max_tile_regression_size", config.elastic.max_tile_regression_size);
        reader.read("elastic.elastic_weight", config.elastic.elastic_weight);
        reader.read("elastic.elastic_coarse_fraction", config.elastic.elastic_coarse_fraction);
        reader.read("elastic.elastic_shift_penalty", config.elastic.elastic_shift_penalty);
        reader.read("elastic.tile_shift_penalty", config.elastic.tile_shift_penalty);
        reader.read("elastic.residual_floor", config.elastic.residual_floor);
        reader.read("elastic.min_lighting_ratio", config.elastic.min_lighting_ratio);
        reader.read("elastic.max_lighting_ratio", config.elastic.max_lighting_ratio);
        reader.read("elastic.mirror_weight", config.elastic.mirror_weight);
        reader.read("elastic.max_mirror_ratio", config.elastic.max_mirror_ratio);
        reader.read("elastic.decisive_margin", config.elastic.decisive_margin);
        reader.read("elastic.max_tile_regression_margin",
                    config.elastic.max_tile_regression_margin);
        reader.read("elastic.min_guided_agreement", config.elastic.min_guided_agreement);
        reader.read("elastic.guided_class_count", config.elastic.guided_class_count);
    }
    reader.require_all_read();
    return config;
}

void require_valid_config(const CollaborativeConfig& config, const MultiScaleLbpConfig& extractor) {
    require(config.version == 1 || config.version == 2, "collaborative matcher version ",
            config.version, " is not supported; expected 1 or 2");
    require(config.shortlist_size >= 2 && config.shortlist_size <= max_shortlist_size,
            "shortlist_size must be between 2 and ", max_shortlist_size);
    require(config.max_l1_shift >= 0 && config.shortlist_max_l1_shift >= 0,
            "max_l1_shift and shortlist_max_l1_shift must not be negative");
    require(config.class_size_exponent >= -1 && config.class_size_exponent <= 0 &&
                std::fmod(config.class_size_exponent, 0.25) == 0,
            "class_size_exponent must be a multiple of 0.25 between -1 and 0");
    require(config.shortlist_class_fraction >= 0 && config.shortlist_class_fraction <= 1,
            "shortlist_class_fraction must be between 0 and 1");
    require(!config.matchers.empty() && config.matchers.size() <= max_matcher_count,
            "matchers must have 1 to ", max_matcher_count, " entries");
    for (const MatcherConfig& matcher : config.matchers) {
        require(matcher.grid_index < extractor.grids.size(), "grid_index must be below ",
                extractor.grids.size());
        require(matcher.max_tile_shift >= 0 && matcher.max_tile_shift <= matcher.max_shift &&
                    matcher.max_shift <= extractor.margin_units,
                "shifts must satisfy 0 <= max_tile_shift <= max_shift <= ", extractor.margin_units);
        require(matcher.ridge > 0, "ridge must be positive");
    }
    if (config.version == 2) require_valid_elastic_config(config, extractor);
}

}  // namespace quadface
