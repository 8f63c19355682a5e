#include "quadface/collaborative_matcher.hpp"

#include <algorithm>
#include <numeric>

#include "imaging/validation.hpp"
#include "matching/collaborative_config.hpp"
#include "matching/collaborative_representation.hpp"
#include "matching/elastic_representation.hpp"
#include "matching/shortlist.hpp"
#include "support/parallel.hpp"

namespace quadface {
namespace {

struct ProbeResult {
    const DenseCellHistograms& probe;
    const Shortlist* shortlist;  // null if the representation uses every template
    const Representation& representation;
    std::vector<float> scores;
};

// Probes from images or from descriptors.
struct ProbeSource {
    std::size_t count;
    double nanoseconds_per_probe;
    std::function<void(std::size_t, DenseCellHistograms&)> load;
};

ProbeSource make_image_source(const BatchView& images) {
    require_byte_images(images);
    return {images.count, estimate_extraction_nanoseconds(images),
            [&](std::size_t i, DenseCellHistograms& cells) { cells.compute(images, i); }};
}

void require_valid_templates(const TemplateSet& templates) {
    const std::size_t count = templates.descriptors.size();
    require(count > 0 && templates.class_indices.size() == count && templates.class_count <= count,
            "there are ", count, " descriptors, ", templates.class_indices.size(),
            " class_indices and ", templates.class_count,
            " classes; expected one class index per descriptor and a descriptor for each class");
    std::vector<char> has_template(templates.class_count);
    for (const std::int64_t class_index : templates.class_indices) {
        if (static_cast<std::size_t>(class_index) >= templates.class_count)
            require(false, "class index ", class_index, " is not in [0, ", templates.class_count,
                    ")");
        has_template[static_cast<std::size_t>(class_index)] = true;
    }
    require(std::find(has_template.begin(), has_template.end(), 0) == has_template.end(),
            "every class must have a template");
}

}  // namespace

struct CollaborativeMatcher::State {
    State(MultiScaleLbpExtractor lbp_extractor, CollaborativeConfig matcher_config,
          TemplateSet template_set)
        : extractor(std::move(lbp_extractor)),
          config(std::move(matcher_config)),
          templates(std::move(template_set)) {
        require_valid_config(config, extractor.get_config());
        require_valid_templates(templates);
        const std::size_t max_full_size =
            config.version == 1 ? config.shortlist_size : config.elastic.max_full_size;
        if (templates.descriptors.size() > max_full_size) return;
        std::vector<std::size_t> all_indices(templates.descriptors.size());
        std::iota(all_indices.begin(), all_indices.end(), std::size_t{0});
        full_representation = build_representation(std::move(all_indices));
    }

    std::unique_ptr<const Representation> build_representation(
        std::vector<std::size_t> selection) const {
        const MultiScaleLbpPlan& plan = extractor.get_plan();
        if (config.version == 1)
            return std::make_unique<CollaborativeRepresentation>(plan, config, templates,
                                                                 std::move(selection));
        return std::make_unique<ElasticRepresentation>(plan, config, templates,
                                                       std::move(selection));
    }

    // Calls write_result(probe_index, ProbeResult) for each probe, from any thread.
    template <class WriteResult>
    void score_probes(const ProbeSource& probes, std::size_t factorizations_per_probe,
                      const Execution& execution, WriteResult write_result) const {
        const MultiScaleLbpPlan& plan = extractor.get_plan();
        const auto template_count = static_cast<double>(templates.descriptors.size());
        const double cost =
            probes.nanoseconds_per_probe +
            (full_representation ? 3e3 * template_count
                                 : 1.4e6 * static_cast<double>(factorizations_per_probe) +
                                       shortlist_nanoseconds_per_template * template_count);
        parallel_for(probes.count, cost, execution, [&](std::size_t begin, std::size_t end) {
            const auto scratch = plan.scratch_cache.acquire(plan);
            DenseCellHistograms& probe = *scratch;
            for (std::size_t i = begin; i < end; ++i) {
                probes.load(i, probe);
                if (full_representation) {
                    write_result(i, ProbeResult{probe, nullptr, *full_representation,
                                                full_representation->compute_scores(probe)});
                    continue;
                }
                const Shortlist shortlist(plan, config, templates, probe,
                                          probes.count == 1 ? execution : Execution{});
                const auto representation = build_representation(shortlist.select_templates());
                write_result(i, ProbeResult{probe, &shortlist, *representation,
                                            representation->compute_scores(probe)});
            }
        });
    }

    void identify(const ProbeSource& probes, std::size_t top, std::int64_t* class_indices,
                  double* scores, const Execution& execution) const;

    MultiScaleLbpExtractor extractor;
    CollaborativeConfig config;
    TemplateSet templates;
    std::unique_ptr<const Representation> full_representation;
};

CollaborativeMatcher::CollaborativeMatcher(MultiScaleLbpExtractor extractor,
                                           CollaborativeConfig config, TemplateSet templates)
    : state_(
          std::make_shared<State>(std::move(extractor), std::move(config), std::move(templates))) {}

void CollaborativeMatcher::State::identify(const ProbeSource& probes, std::size_t top,
                                           std::int64_t* class_indices, double* scores,
                                           const Execution& execution) const {
    require(top >= 1 && top <= templates.class_count, "top must be between 1 and the class count, ",
            templates.class_count);
    score_probes(probes, 1, execution, [&](std::size_t probe, const ProbeResult& result) {
        std::vector<std::size_t> order(result.scores.size());
        std::iota(order.begin(), order.end(), std::size_t{0});
        std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
            return result.scores[a] > result.scores[b];
        });
        std::size_t position = probe * top;
        const std::size_t end = position + top;
        const auto append_class = [&](std::int64_t class_index, float score) {
            if (position == end) return;
            class_indices[position] = class_index;
            scores[position++] = score;
        };
        for (const std::size_t index : order)
            append_class(result.representation.get_classes()[index], result.scores[index]);
        if (position == end) return;
        for (const std::size_t index : result.shortlist->select_top_classes(top + order.size()))
            if (!result.representation.find_class_index(templates.class_indices[index]))
                append_class(templates.class_indices[index], result.scores[order.back()]);
    });
}

void CollaborativeMatcher::identify(const BatchView& probes, std::size_t top,
                                    std::int64_t* class_indices, double* scores,
                                    const Execution& execution) const {
    state_->identify(make_image_source(probes), top, class_indices, scores, execution);
}

void CollaborativeMatcher::identify_descriptors(std::span<const std::uint8_t> descriptors,
                                                std::size_t top, std::int64_t* class_indices,
                                                double* scores, const Execution& execution) const {
    const std::size_t size = state_->extractor.get_descriptor_size();
    require(descriptors.size() % size == 0, "descriptors has ", descriptors.size(),
            " bytes; expected a multiple of ", size);
    const auto load = [&](std::size_t i, DenseCellHistograms& cells) {
        cells.load_descriptor(&descriptors[i * size]);
    };
    state_->identify({descriptors.size() / size, 0, load}, top, class_indices, scores, execution);
}

void CollaborativeMatcher::verify(const BatchView& probes, std::span<const std::int64_t> claims,
                                  double* scores, const Execution& execution) const {
    const State& state = *state_;
    require(probes.count > 0 && claims.size() % probes.count == 0, "there are ", claims.size(),
            " claims for ", probes.count, " probes; expected equally many per probe");
    for (const std::int64_t claim : claims)
        require(static_cast<std::size_t>(claim) < state.templates.class_count, "claim ", claim,
                " is not in [0, ", state.templates.class_count, ")");
    const std::size_t claims_per_probe = claims.size() / probes.count;
    const auto write_scores = [&](std::size_t probe, const ProbeResult& result) {
        for (std::size_t i = probe * claims_per_probe; i < (probe + 1) * claims_per_probe; ++i) {
            if (const auto index = result.representation.find_class_index(claims[i])) {
                scores[i] = result.scores[*index];
                continue;
            }
            std::vector<std::size_t> selection = result.shortlist->select_templates();
            selection.back() = result.shortlist->get_best_template(claims[i]);
            const auto with_claim = state.build_representation(std::move(selection));
            scores[i] =
                with_claim->compute_scores(result.probe)[*with_claim->find_class_index(claims[i])];
        }
    };
    state.score_probes(make_image_source(probes), claims_per_probe, execution, write_scores);
}

}  // namespace quadface
