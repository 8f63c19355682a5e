#include "models/rankers.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "quadface/lbp.hpp"
#include "quadface/linear_classifier.hpp"
#include "quadface/neighbour_vote.hpp"
#include "support/require.hpp"

namespace quadface {
namespace {

MultiScaleLbpExtractor take_extractor(ExportEntries& entries) {
    return MultiScaleLbpExtractor(
        MultiScaleLbpConfig::parse(entries.take_parameters("extractor.")));
}

std::vector<std::int64_t> take_class_indices(ExportEntries& entries, std::size_t class_count) {
    const ExportArray array = entries.take_array("class_indices", DataType::int64);
    const auto indices = array.get_values<std::int64_t>();
    std::vector<bool> is_used(class_count);
    for (const std::int64_t index : indices) {
        require(static_cast<std::size_t>(index) < class_count, "class index ", index,
                " is not in [0, ", class_count, ")");
        is_used[static_cast<std::size_t>(index)] = true;
    }
    require(std::find(is_used.begin(), is_used.end(), false) == is_used.end(),
            "a label has no image");
    return {indices.begin(), indices.end()};
}

// The division cannot overflow, as a product could.
void require_row_shape(const ExportArray& array, const char* name, std::size_t row_count,
                       std::size_t row_size) {
    require(array.size % row_size == 0 && array.size / row_size == row_count, "entry '", name,
            "' has ", array.size, " values; expected ", row_count, " rows of ", row_size);
}

template <class T>
ExportArray take_finite_array(ExportEntries& entries, const char* name) {
    ExportArray array = entries.take_array(name, get_data_type<T>());
    require(
        std::ranges::all_of(array.get_values<T>(), [](T value) { return std::isfinite(value); }),
        "entry '", name, "' must not contain NaN or infinity");
    return array;
}

class RecognizerRanker final : public ClassRanker {
public:
    RecognizerRanker(ExportEntries& entries, std::size_t class_count)
        : descriptors_(entries.take_array("descriptors", DataType::uint8)),
          matcher_(build_matcher(entries, class_count)) {}

    void rank_classes(const BatchView& face, std::size_t top, std::int64_t* class_indices,
                      double* scores) const override {
        matcher_.identify(face, top, class_indices, scores);
    }
    const CollaborativeMatcher* get_matcher() const override { return &matcher_; }

private:
    CollaborativeMatcher build_matcher(ExportEntries& entries, std::size_t class_count) const {
        const MultiScaleLbpExtractor extractor = take_extractor(entries);
        const std::size_t size = extractor.get_descriptor_size();
        TemplateSet templates{{}, take_class_indices(entries, class_count), class_count};
        require_row_shape(descriptors_, "descriptors", templates.class_indices.size(), size);
        for (std::size_t offset = 0; offset < descriptors_.size; offset += size)
            templates.descriptors.push_back(&descriptors_.get_values<std::uint8_t>()[offset]);
        return {extractor, CollaborativeConfig::parse(entries.take_parameters("matcher.")),
                std::move(templates)};
    }

    ExportArray descriptors_;
    CollaborativeMatcher matcher_;
};

class LinearRanker final : public ClassRanker {
public:
    LinearRanker(ExportEntries& entries, std::size_t class_count)
        : extractor_(take_extractor(entries)),
          reference_(entries.take_array("reference", DataType::uint8)),
          mean_(take_finite_array<float>(entries, "mean")),
          coefficients_(take_finite_array<float>(entries, "coefficients")),
          intercepts_(take_finite_array<double>(entries, "intercepts")),
          classifier_{mean_.get_values<float>(), coefficients_.get_values<float>(),
                      intercepts_.get_values<double>()} {
        require(extractor_.get_config().grids.size() == 2,
                "a classifier's extractor must have 2 grids");
        const auto [rows, columns, channels, bins] = extractor_.get_grid_shape(0);
        const std::size_t reference_size = rows * columns * channels * bins;
        // An empty reference turns registration off.
        require_row_shape(reference_, "reference", reference_.size > 0, reference_size);
        require_row_shape(intercepts_, "intercepts", class_count, 1);
        classifier_.require_valid_sizes(extractor_.get_descriptor_size() - reference_size);
    }

    void rank_classes(const BatchView& face, std::size_t top, std::int64_t* class_indices,
                      double* scores) const override {
        std::vector<std::uint8_t> descriptor(extractor_.get_descriptor_size());
        extractor_.compute_descriptors(face, reference_.get_values<std::uint8_t>(),
                                       descriptor.data(), nullptr);
        std::vector<double> probabilities(intercepts_.size);
        classifier_.compute_probabilities(
            {std::span(descriptor).last(mean_.size).data(), 1, {1, mean_.size}},
            probabilities.data());
        std::vector<std::size_t> order(probabilities.size());
        std::iota(order.begin(), order.end(), std::size_t{0});
        std::ranges::stable_sort(order, std::greater(),
                                 [&](std::size_t i) { return probabilities[i]; });
        for (std::size_t i = 0; i < top; ++i) {
            class_indices[i] = static_cast<std::int64_t>(order[i]);
            scores[i] = probabilities[order[i]];
        }
    }

private:
    MultiScaleLbpExtractor extractor_;
    ExportArray reference_, mean_, coefficients_, intercepts_;
    LinearClassifier classifier_;
};

class QuadtreeRanker final : public ClassRanker {
public:
    QuadtreeRanker(ExportEntries& entries, Shape face_shape, std::size_t class_count)
        : lbp_{static_cast<int>(entries.take_count("lbp.points", limits::max_points)),
               entries.take_number("lbp.radius"), parse_sampling(entries.take_text("lbp.sampling")),
               parse_mapping(entries.take_text("lbp.mapping"))},
          regions_(Regions::from_table(
              face_shape,
              entries.take_array("rectangles", DataType::int64).get_values<std::int64_t>())),
          class_indices_(take_class_indices(entries, class_count)),
          neighbour_count_(entries.take_count("n_neighbors", class_indices_.size())),
          index_(build_index(entries)) {}

    void rank_classes(const BatchView& face, std::size_t top, std::int64_t* class_indices,
                      double* scores) const override {
        const Buffer<std::int32_t> counts(index_.shape().area());
        lbp_.histograms(face, regions_, counts.data());
        NeighbourVote{index_, class_indices_, neighbour_count_}.rank_classes(
            {counts.data(), 1, index_.shape()}, top, {}, class_indices, scores);
    }

private:
    ChiSquareIndex build_index(ExportEntries& entries) const {
        const Shape shape{regions_.size(), lbp_.bins()};
        const ExportArray histograms = entries.take_array("histograms");
        require_row_shape(histograms, "histograms", class_indices_.size(), shape.area());
        ChiSquareIndex index(shape,
                             entries.take_array("weights", DataType::float64).get_values<double>());
        index.add({histograms.bytes.data(), histograms.dtype, class_indices_.size(), shape});
        return index;
    }

    Lbp lbp_;
    Regions regions_;
    std::vector<std::int64_t> class_indices_;
    std::size_t neighbour_count_;
    ChiSquareIndex index_;
};

}  // namespace

std::unique_ptr<const ClassRanker> build_ranker(const std::string& estimator_name,
                                                ExportEntries& entries, Shape face_shape,
                                                std::size_t class_count) {
    if (estimator_name == "FaceRecognizer")
        return std::make_unique<RecognizerRanker>(entries, class_count);
    if (estimator_name == "FaceClassifier")
        return std::make_unique<LinearRanker>(entries, class_count);
    require(estimator_name == "QuadtreeLBPClassifier",
            "the exported estimator is unknown to this version of quadface");
    return std::make_unique<QuadtreeRanker>(entries, face_shape, class_count);
}

}  // namespace quadface
