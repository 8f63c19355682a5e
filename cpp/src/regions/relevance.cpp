#include "quadface/relevance.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "imaging/validation.hpp"
#include "simd/values.hpp"
#include "support/parallel.hpp"

namespace quadface {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// Sums of squares for a band of rows, accumulated per class so that memory is constant in the class
// count.
class Scatter {
public:
    explicit Scatter(const BatchView& band) : band_(band), size_(band.shape.area()) {
        read_item(band, 0, origin_.data());
    }

    void add_class(const std::vector<std::size_t>& members) {
        // Deviations from the class's first image avoid cancellation and are exactly 0 for a
        // constant.
        std::vector<double> origin(size_), pixels(size_), sums(size_), squares(size_);
        read_item(band_, members.front(), origin.data());
        for (const std::size_t image : std::span(members).subspan(1)) {
            read_item(band_, image, pixels.data());
            simd::get_kernels().add_deviations(pixels.data(), origin.data(), size_, sums.data(),
                                               squares.data());
        }
        const auto count = static_cast<double>(members.size());
        const double fraction = count / (image_count_ + count), weight = fraction * image_count_;
        for (std::size_t x = 0; x < size_; ++x) {
            within_[x] += squares[x] - sums[x] * sums[x] / count;
            mean_difference_[x] = mean_[x] - ((origin[x] - origin_[x]) * count + sums[x]) / count;
        }
        for (std::size_t x = 0; x < size_; ++x) {
            between_[x] += weight * mean_difference_[x] * mean_difference_[x];
            mean_[x] -= fraction * mean_difference_[x];
        }
        image_count_ += count;
        ++class_count_;
    }

    void write(Contrast contrast, double* out) const {
        const double degrees_of_freedom_ratio = (image_count_ - class_count_) / (class_count_ - 1);
        for (std::size_t x = 0; x < size_; ++x) {
            if (!std::isfinite(within_[x] + between_[x]))
                require(false, "images hold values too large to square");
            const double size = between_[x] == 0 ? 0
                                : within_[x] > 0
                                    ? std::sqrt(between_[x] / within_[x] * degrees_of_freedom_ratio)
                                    : infinity;
            out[x] =
                contrast == Contrast::signed_t ? std::copysign(size, mean_difference_[x]) : size;
        }
    }

private:
    const BatchView& band_;
    std::size_t size_;
    double image_count_ = 0, class_count_ = 0;
    // Means are relative to origin_. mean_difference_ is the previous classes' mean minus the last
    // one's.
    std::vector<double> origin_ = std::vector<double>(size_), mean_ = origin_,
                        mean_difference_ = origin_, within_ = origin_, between_ = origin_;
};

void replace_infinities(std::span<double> map) {
    double max_magnitude = 0;
    for (const double value : map)
        if (std::abs(value) < infinity) max_magnitude = std::max(max_magnitude, std::abs(value));
    for (double& value : map)
        if (std::abs(value) == infinity)
            value = std::copysign(max_magnitude > 0 ? max_magnitude : 1, value);
}

}  // namespace

void relevance_map(const BatchView& images, std::span<const std::int64_t> class_indices,
                   std::size_t classes, Contrast contrast, double* out,
                   const Execution& execution) {
    require_images(images);
    require(class_indices.size() == images.count, "class_indices must have one entry per image");
    require(classes >= 2 && classes <= images.count, "there must be two or more classes");
    require(contrast == Contrast::size || classes == 2, "a signed t needs two classes, not ",
            classes, ": use relevance_map for more");
    std::vector<std::vector<std::size_t>> members(classes);
    for (std::size_t i = 0; i < images.count; ++i) {
        require(static_cast<std::size_t>(class_indices[i]) < classes,
                "a class index is out of range");
        members[static_cast<std::size_t>(class_indices[i])].push_back(i);
    }
    for (const auto& member : members) require(!member.empty(), "every class needs an image");

    const std::size_t width = images.shape.width, height = images.shape.height;
    const std::size_t rows = std::max<std::size_t>(1, 1024 / width);
    const double cost = static_cast<double>((images.count + 10 * classes) * rows * width) / 5;
    parallel_for((height + rows - 1) / rows, cost, execution,
                 [&](std::size_t begin, std::size_t end) {
                     for (std::size_t top = begin * rows; top < end * rows; top += rows) {
                         BatchView band = images;
                         band.data = images.row(0, top);
                         band.shape.height = std::min(rows, height - top);
                         Scatter scatter(band);
                         for (const auto& member : members) scatter.add_class(member);
                         scatter.write(contrast, out + top * width);
                     }
                 });
    replace_infinities({out, height * width});
}

}  // namespace quadface
