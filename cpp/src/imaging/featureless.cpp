#include "quadface/featureless.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "imaging/validation.hpp"
#include "quadface/resampling.hpp"
#include "support/parallel.hpp"

namespace quadface {
namespace {

constexpr std::size_t grid_side = 16;
// A quadratic surface would fit most of a smaller image.
constexpr std::size_t min_side = 4;
// In grey levels. Quantizing a smooth gradient leaves less than min_detail.
constexpr double min_detail = 0.35, max_sensor_noise = 12;
constexpr double min_detail_to_noise_ratio = 1.5;

using Basis = std::array<std::array<double, grid_side>, 3>;

// The orthonormal polynomials of degree 0, 1 and 2 on `size` equidistant points.
Basis build_polynomial_basis(std::size_t size) {
    const auto n = static_cast<double>(size), variance = (n * n - 1) / 12;
    Basis basis{};
    for (std::size_t i = 0; i < size; ++i) {
        const double x = static_cast<double>(i) - (n - 1) / 2;
        basis[0][i] = 1 / std::sqrt(n);
        basis[1][i] = x / std::sqrt(n * variance);
        basis[2][i] = (x * x - variance) / std::sqrt(n * variance * (n * n - 4) / 15);
    }
    return basis;
}

double compute_detail(const float* means, Shape grid, const Basis& y_basis, const Basis& x_basis) {
    double energy = 0, projections[3][3] = {};
    for (std::size_t y = 0; y < grid.height; ++y) {
        double row[3] = {};
        for (std::size_t x = 0; x < grid.width; ++x) {
            const double mean = means[y * grid.width + x];
            energy += mean * mean;
            for (std::size_t degree = 0; degree < 3; ++degree)
                row[degree] += mean * x_basis[degree][x];
        }
        for (std::size_t y_degree = 0; y_degree < 3; ++y_degree)
            for (std::size_t x_degree = 0; x_degree + y_degree < 3; ++x_degree)
                projections[y_degree][x_degree] += y_basis[y_degree][y] * row[x_degree];
    }
    for (const auto& row : projections)
        for (const double projection : row) energy -= projection * projection;
    return std::sqrt(std::max(energy, 0.0) / static_cast<double>(grid.area()));
}

// The second difference of white noise has 6 times its variance.
double estimate_noise(const BatchView& images, std::size_t item) {
    const auto [height, width] = images.shape;
    std::int64_t sum = 0, square_sum = 0;
    for (std::size_t y = 0; y < height; ++y) {
        const auto* row = static_cast<const std::uint8_t*>(images.row(item, y));
        for (std::size_t x = 2; x < width; ++x) {
            const int difference = row[x - 2] - 2 * row[x - 1] + row[x];
            sum += difference;
            square_sum += difference * difference;
        }
    }
    const auto count = static_cast<double>(height * (width - 2)),
               mean = static_cast<double>(sum) / count;
    return std::sqrt(std::max(static_cast<double>(square_sum) / count - mean * mean, 0.0) / 6);
}

bool is_constant(const BatchView& images, std::size_t item) {
    const std::uint8_t first = *static_cast<const std::uint8_t*>(images.row(item, 0));
    for (std::size_t y = 0; y < images.shape.height; ++y) {
        const auto* row = static_cast<const std::uint8_t*>(images.row(item, y));
        if (std::any_of(row, row + images.shape.width, [=](auto pixel) { return pixel != first; }))
            return false;
    }
    return true;
}

}  // namespace

void find_featureless(const BatchView& images, std::uint8_t* out, const Execution& execution) {
    require_byte_images(images);
    const auto [height, width] = images.shape;
    if (std::min(height, width) < min_side) {
        for (std::size_t i = 0; i < images.count; ++i) out[i] = is_constant(images, i);
        return;
    }
    const Shape grid{std::min(grid_side, height), std::min(grid_side, width)};
    const Basis y_basis = build_polynomial_basis(grid.height),
                x_basis = build_polynomial_basis(grid.width);
    const auto area = static_cast<double>(images.shape.area());
    const double detail_per_noise =
        min_detail_to_noise_ratio * std::sqrt(static_cast<double>(grid.area()) / area);
    parallel_for(images.count, 0.5 * area, execution, [&](std::size_t begin, std::size_t end) {
        BatchView range = images;
        range.data = images.row(begin, 0);
        range.count = end - begin;
        std::vector<float> means(range.count * grid.area());
        resize(range, get_full_window(images.shape), grid, means.data());
        for (std::size_t i = 0; i < range.count; ++i) {
            const double excess =
                compute_detail(&means[i * grid.area()], grid, y_basis, x_basis) - min_detail;
            // Most images have more detail than any sensor noise could explain.
            const double noise =
                excess < max_sensor_noise * detail_per_noise ? estimate_noise(range, i) : HUGE_VAL;
            out[begin + i] = noise <= max_sensor_noise && excess < noise * detail_per_noise;
        }
    });
}

}  // namespace quadface
