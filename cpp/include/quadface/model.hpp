// Runs a model that quadface.export_cpp wrote, with the same results as Python.
#pragma once

#include <cstdint>
#include <filesystem>
#include <iosfwd>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace quadface {

// A view of 8-bit grey pixels, row by row.
struct ImageView {
    const std::uint8_t* pixels;
    std::size_t height, width;
    std::ptrdiff_t row_stride = 0;  // in bytes; 0 means `width`
};

struct Image {
    std::vector<std::uint8_t> pixels;
    std::size_t height, width;

    operator ImageView() const;  // throws std::invalid_argument if `pixels` has another size
};

// In pixels; the centre of the top left pixel is (0, 0).
struct Point {
    double x, y;
};

// The fields of Python's model.preprocessing_. `detector` is a name, or empty.
struct Preprocessing {
    std::size_t height, width;
    std::string alignment, frame, detector;
};

struct Candidate {
    std::string label;
    double score;  // higher is closer
};

struct Identification {
    std::optional<std::string> label;   // set only if the best score passed the threshold
    std::vector<Candidate> candidates;  // best first, whether or not they passed

    explicit operator bool() const { return label.has_value(); }
};

struct Verification {
    bool accepted;
    double score;

    explicit operator bool() const { return accepted; }
};

// The export is unreadable, truncated, damaged, or of an unsupported version.
struct ExportError : std::runtime_error {
    using runtime_error::runtime_error;
};

// Immutable and thread-safe; copies share their data. Invalid arguments throw
// std::invalid_argument. A `face` is a crop with the size and alignment of get_preprocessing().
class Model {
public:
    static Model load(const std::filesystem::path& path);
    static Model load(std::istream& stream);  // binary and seekable

    // "FaceRecognizer", "FaceClassifier" or "QuadtreeLBPClassifier".
    const std::string& get_estimator_name() const;
    // UTF-8, in the order of Python's classes_.
    const std::vector<std::string>& get_labels() const;
    const Preprocessing& get_preprocessing() const;
    // False for a classifier, and for a recognizer without thresholds, which accepts nobody.
    bool is_calibrated() const;

    // `landmarks` are the two eyes, optionally followed by the nose tip and the mouth corners.
    Image align(ImageView photo, const std::vector<Point>& landmarks) const;
    // For a model of crops that were not aligned.
    Image resize(ImageView crop) const;

    // The best label, or none if a calibrated recognizer rejects the face.
    std::optional<std::string> predict(ImageView face) const;
    std::vector<Candidate> rank(ImageView face, std::size_t top = 1) const;

    // For a recognizer. A featureless image is never accepted.
    Identification identify(ImageView face, std::size_t top = 1) const;
    Verification verify(ImageView face, const std::string& label) const;

private:
    struct State;
    explicit Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}
    std::shared_ptr<const State> state_;
};

}  // namespace quadface
