#include "quadface/model.hpp"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <unordered_map>

#include "models/rankers.hpp"
#include "quadface/alignment.hpp"
#include "quadface/featureless.hpp"
#include "quadface/resampling.hpp"
#include "support/require.hpp"

namespace quadface {
namespace {

constexpr std::size_t max_aspect_ratio = 100;

struct Thresholds {
    double identify, verify;
};

Preprocessing take_preprocessing(ExportEntries& entries) {
    Preprocessing result{entries.take_count("height", limits::max_pixels),
                         entries.take_count("width", limits::max_pixels),
                         entries.take_text("alignment"), entries.take_text("frame"),
                         entries.take_text("detector")};
    limits::require_image_shape({result.height, result.width});
    constexpr std::string_view alignments[] = {"unknown", "none", "eyes", "detect", "custom"};
    require(std::ranges::count(alignments, result.alignment) == 1,
            "the alignment is unknown to this version of quadface");
    return result;
}

std::vector<std::string> take_labels(ExportEntries& entries) {
    const std::string text = entries.take_text("labels");
    const ExportArray sizes = entries.take_array("label_sizes", DataType::int64);
    std::vector<std::string> labels;
    std::size_t offset = 0;
    for (const std::int64_t size : sizes.get_values<std::int64_t>()) {
        require(static_cast<std::size_t>(size) <= text.size() - offset,
                "label_sizes sum to more than the ", text.size(), " bytes of labels");
        offset += labels.emplace_back(text, offset, static_cast<std::size_t>(size)).size();
    }
    require(!labels.empty() && offset == text.size(),
            "label_sizes must not be empty, and must sum to the ", text.size(), " bytes of labels");
    return labels;
}

std::optional<Thresholds> take_thresholds(ExportEntries& entries) {
    const ExportArray array = entries.take_array("thresholds", DataType::float64);
    const auto values = array.get_values<double>();
    if (values.empty()) return {};
    require(values.size() == 2 && std::isfinite(values[0]) && std::isfinite(values[1]),
            "thresholds must be empty or two finite numbers");
    return Thresholds{values[0], values[1]};
}

BatchView make_batch_view(ImageView image) {
    require(image.pixels != nullptr, "the image's pixels must not be null");
    limits::require_image_shape({image.height, image.width});
    BatchView batch(image.pixels, 1, {image.height, image.width});
    require(image.row_stride == 0 || image.row_stride >= batch.row_stride ||
                image.row_stride <= -batch.row_stride,
            "row_stride is ", image.row_stride, " bytes, less than the width of ", image.width);
    if (image.row_stride != 0) batch.row_stride = image.row_stride;
    return batch;
}

Image allocate_image(Shape shape) {
    return {std::vector<std::uint8_t>(shape.area()), shape.height, shape.width};
}

bool is_featureless(const BatchView& face) {
    std::uint8_t result = 0;
    find_featureless(face, &result);
    return result != 0;
}

}  // namespace

struct Model::State {
    explicit State(ExportEntries entries)
        : estimator_name(entries.take_text("estimator")),
          preprocessing(take_preprocessing(entries)),
          face_shape{preprocessing.height, preprocessing.width},
          aligned_shape{
              entries.take_count("aligned_height",
                                 std::max(face_shape.height, max_aspect_ratio * face_shape.width)),
              face_shape.width},
          frame(parse_frame(preprocessing.frame)),
          labels(take_labels(entries)),
          ranker(build_ranker(estimator_name, entries, face_shape, labels.size())),
          thresholds(ranker->get_matcher() ? take_thresholds(entries) : std::nullopt) {
        entries.require_all_taken();
        limits::require_image_shape(aligned_shape);
        for (const std::string& label : labels)
            require(class_index_by_label.emplace(label, std::ssize(class_index_by_label)).second,
                    "two classes have the same label");
    }

    BatchView validate_face(ImageView face) const {
        const BatchView batch = make_batch_view(face);
        require(batch.shape == face_shape, "the face has (height, width) ", batch.shape,
                " but the model was fitted on ", face_shape, ": pass it through align or resize");
        return batch;
    }

    void require_recognizer(const char* method_name) const {
        require(ranker->get_matcher() != nullptr, method_name, " needs a FaceRecognizer, not a ",
                estimator_name, ": call predict or rank");
    }

    Image resize_to_face(ImageView image) const {
        const BatchView batch = make_batch_view(image);
        Image face = allocate_image(face_shape);
        quadface::resize(batch, get_full_window(batch.shape), face_shape, face.pixels.data());
        return face;
    }

    std::string estimator_name;
    Preprocessing preprocessing;
    Shape face_shape;
    Shape aligned_shape;  // differs if the crops were stretched after their alignment
    Frame frame;
    std::vector<std::string> labels;
    std::unique_ptr<const ClassRanker> ranker;
    std::optional<Thresholds> thresholds;
    std::unordered_map<std::string_view, std::int64_t> class_index_by_label;
};

Image::operator ImageView() const {
    limits::require_image_shape({height, width});
    require(pixels.size() == height * width, "the image has ", pixels.size(), " pixels; expected ",
            height, " x ", width);
    return {pixels.data(), height, width};
}

Model Model::load(std::istream& stream) try {
    return Model(std::make_shared<State>(read_export(stream)));
} catch (const std::invalid_argument& error) {
    throw ExportError(error.what());
}

Model Model::load(const std::filesystem::path& path) try {
    // Opening a named pipe would block.
    if (std::error_code error; !std::filesystem::is_regular_file(path, error))
        throw ExportError(error ? error.message() : "it is not a regular file");
    std::ifstream file(path, std::ios::binary);
    if (!file) throw ExportError("it cannot be opened for reading");
    return load(file);
} catch (const ExportError& error) {
    throw ExportError("cannot load " + path.string() + ": " + error.what());
}

const std::string& Model::get_estimator_name() const { return state_->estimator_name; }

const std::vector<std::string>& Model::get_labels() const { return state_->labels; }

const Preprocessing& Model::get_preprocessing() const { return state_->preprocessing; }

bool Model::is_calibrated() const { return state_->thresholds.has_value(); }

Image Model::align(ImageView photo, const std::vector<Point>& landmarks) const {
    require(
        state_->preprocessing.alignment != "none",
        "the model's images were only resized, so aligned ones would not match them: call resize");
    std::vector<Complex> points;
    for (const Point& point : landmarks) points.emplace_back(point.x, point.y);
    const Shape shape = state_->aligned_shape;
    Image face = allocate_image(shape);
    align_face(make_batch_view(photo), points, shape, state_->frame, face.pixels.data());
    return shape == state_->face_shape ? face : state_->resize_to_face(face);
}

Image Model::resize(ImageView crop) const {
    const std::string& alignment = state_->preprocessing.alignment;
    require(alignment == "none" || alignment == "unknown",
            "the model's images were aligned, so resized ones would not match them: call align");
    return state_->resize_to_face(crop);
}

std::vector<Candidate> Model::rank(ImageView face, std::size_t top) const {
    require(top >= 1, "top must be at least 1");
    top = std::min(top, state_->labels.size());
    std::vector<std::int64_t> class_indices(top);
    std::vector<double> scores(top);
    state_->ranker->rank_classes(state_->validate_face(face), top, class_indices.data(),
                                 scores.data());
    std::vector<Candidate> candidates;
    for (std::size_t i = 0; i < top; ++i)
        candidates.push_back(
            {state_->labels[static_cast<std::size_t>(class_indices[i])], scores[i]});
    return candidates;
}

std::optional<std::string> Model::predict(ImageView face) const {
    return is_calibrated() ? identify(face).label : rank(face).front().label;
}

Identification Model::identify(ImageView face, std::size_t top) const {
    state_->require_recognizer("identify");
    Identification result{{}, rank(face, top)};
    const Candidate& best = result.candidates.front();
    if (is_calibrated() && best.score > state_->thresholds->identify &&
        !is_featureless(make_batch_view(face)))
        result.label = best.label;
    return result;
}

Verification Model::verify(ImageView face, const std::string& label) const {
    state_->require_recognizer("verify");
    const BatchView batch = state_->validate_face(face);
    const auto claim = state_->class_index_by_label.find(label);
    require(claim != state_->class_index_by_label.end(), "'", label, "' is not enrolled");
    double score = 0;
    state_->ranker->get_matcher()->verify(batch, {&claim->second, 1}, &score);
    return {is_calibrated() && score > state_->thresholds->verify && !is_featureless(batch), score};
}

}  // namespace quadface
