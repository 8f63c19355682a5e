#include "imaging/resampler.hpp"

#include <algorithm>
#include <cmath>

#include "imaging/separable.hpp"
#include "quadface/limits.hpp"
#include "simd/values.hpp"

namespace quadface {

Resampler::Axis::Axis(std::size_t length, double begin, double end, std::size_t line_count)
    : lines(line_count) {
    const double step = (end - begin) / static_cast<double>(line_count), span = std::max(1.0, step);
    const auto last = static_cast<double>(length - 1);
    for (std::size_t i = 0; i < line_count; ++i) {
        const double from = begin + (static_cast<double>(i) + 0.5) * step - span / 2,
                     to = from + span;
        const double first = std::clamp(std::floor(from), 0.0, last),
                     final = std::clamp(std::ceil(to) - 1, first, last);
        lines[i] = {static_cast<std::size_t>(first), static_cast<std::size_t>(final - first) + 1,
                    weights.size()};
        for (double pixel = first; pixel <= final; ++pixel)
            weights.push_back(static_cast<float>(
                ((pixel == final ? to : pixel + 1) - (pixel == first ? from : pixel)) / span));
        max_tap_count = std::max(max_tap_count, lines[i].tap_count);
    }
}

template <class Read>
void Resampler::Axis::apply(const Read& read, std::size_t width, float* out) const {
    const auto compute_weighted_sum = simd::get_kernels().compute_weighted_sum;
    for (const Line& line : lines) {
        compute_weighted_sum(read(line.first, line.tap_count), width, &weights[line.first_weight],
                             line.tap_count, width, out);
        out += width;
    }
}

void Resampler::require_within_limits(Shape source, Shape target) {
    limits::require_image_shape({target.height, source.width});
}

Resampler::Resampler(Shape source, const Window& window, Shape target)
    : source_(source),
      target_(target),
      vertical_(source.height, window.top, window.bottom, target.height),
      horizontal_(source.width, window.left, window.right, target.width),
      row_capacity_(
          std::min(source.height, std::max(vertical_.max_tap_count, 32768 / source.width))) {
    const std::size_t plane_size = target.height * std::max(source.width, target.width);
    source_rows_ = allocate_float_plane(row_capacity_ * source.width);
    row_major_ = allocate_float_plane(plane_size);
    transposed_ = allocate_float_plane(plane_size);
}

const float* Resampler::apply(const BatchView& images, std::size_t item) {
    std::size_t begin = 0, end = 0;  // the rows in source_rows_
    const auto read_rows = [&](std::size_t first, std::size_t count) {
        if (first < begin || first + count > end) {
            begin = first;
            end = std::min(first + row_capacity_, source_.height);
            BatchView rows = images;
            rows.data = images.row(item, begin);
            rows.shape.height = end - begin;
            read_item(rows, 0, source_rows_.data());
        }
        return &source_rows_[(first - begin) * source_.width];
    };
    const auto transpose = simd::get_kernels().transpose;
    vertical_.apply(read_rows, source_.width, row_major_.data());
    transpose(row_major_.data(), target_.height, source_.width, transposed_.data());
    horizontal_.apply(
        [&](std::size_t first, std::size_t) { return &transposed_[first * target_.height]; },
        target_.height, row_major_.data());
    transpose(row_major_.data(), target_.width, target_.height, transposed_.data());
    return transposed_.data();
}

}  // namespace quadface
