#include "quadface/lbp.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "quadface/integral_histogram.hpp"
#include "test_support.hpp"

using namespace quadface;

namespace {

template <class T>
std::uint32_t compute_reference_pattern(const BatchView& image, long y, long x, int points,
                                        double radius, Sampling sampling) {
    const auto at = [&](double row, double column) -> double {
        const auto clamped = [](double index, std::size_t size) {
            return static_cast<std::size_t>(std::clamp(index, 0.0, static_cast<double>(size - 1)));
        };
        return static_cast<const T*>(
            image.row(0, clamped(row + static_cast<double>(y), image.shape.height)))[clamped(
            column + static_cast<double>(x), image.shape.width)];
    };
    std::uint32_t pattern = 0;
    for (int point = 0; point < points; ++point) {
        double dy = -std::sin(2 * std::numbers::pi * point / points),
               dx = std::cos(2 * std::numbers::pi * point / points), sum = 0;
        if (sampling == Sampling::square) dy = std::round(dy), dx = std::round(dx);
        dy *= radius, dx *= radius;
        for (const double row : {std::floor(dy), std::floor(dy) + 1})
            for (const double column : {std::floor(dx), std::floor(dx) + 1})
                sum += std::round(16384 * (1 - std::abs(dy - row)) * (1 - std::abs(dx - column))) *
                       (at(row, column) - at(0, 0));
        pattern |= std::uint32_t{sum >= 0} << point;
    }
    return pattern;
}

std::uint32_t compute_reference_code(const Lbp& lbp, std::uint32_t pattern, int points,
                                     Mapping mapping) {
    if (mapping == Mapping::none) return pattern;
    const auto size = static_cast<std::uint32_t>(points),
               ones = static_cast<std::uint32_t>(std::popcount(pattern));
    const std::uint64_t twice = std::uint64_t{pattern} << points | pattern,
                        mask = (std::uint64_t{1} << points) - 1;
    std::uint32_t smallest = pattern, start = 0;
    for (std::uint32_t rotation = 0; rotation < size; ++rotation)
        if ((twice >> rotation & mask) < smallest)
            smallest = static_cast<std::uint32_t>(twice >> rotation & mask), start = rotation;
    const auto rotations = lbp.smallest_rotations();
    if (mapping == Mapping::ri)
        return static_cast<std::uint32_t>(
            std::lower_bound(rotations.begin(), rotations.end(), smallest) - rotations.begin());
    const bool uniform = smallest == (std::uint64_t{1} << ones) - 1;
    if (mapping == Mapping::riu2) return uniform ? ones : size + 1;
    if (!uniform || ones == size) return size * (size - 1) + (uniform ? 1 : 2);
    return ones == 0 ? 0 : 1 + (ones - 1) * size + (size - start) % size;
}

std::vector<std::uint32_t> compute_codes(const Lbp& lbp, const BatchView& image) {
    std::vector<std::uint8_t> bytes(image.shape.area() * get_item_size(lbp.code_dtype()));
    lbp.codes(image, {bytes.data(), lbp.code_dtype()});
    std::vector<std::uint32_t> codes(image.shape.area());
    for (std::size_t i = 0; i < bytes.size(); ++i)
        codes[i / get_item_size(lbp.code_dtype())] |= std::uint32_t{bytes[i]}
                                                      << 8 * (i % get_item_size(lbp.code_dtype()));
    return codes;
}

template <class T>
void check_codes(std::uint32_t levels) {
    const struct {
        int points;
        double radius;
        Sampling sampling;
    } rings[] = {{8, 1, Sampling::square},  {8, 5, Sampling::square},   {8, 1, Sampling::circle},
                 {4, 2, Sampling::circle},  {5, 1.5, Sampling::circle}, {12, 2.5, Sampling::circle},
                 {17, 2, Sampling::circle}, {32, 4, Sampling::circle}};
    for (const auto [points, radius, sampling] : rings)
        for (const Shape shape : {Shape{1, 1}, Shape{3, 67}, Shape{19, 5}, Shape{41, 131}}) {
            // The image is a crop of a wider one, read bottom up.
            const auto pixels =
                generate_random_values<T>(shape.height * (shape.width + 3), levels, 1);
            BatchView image(&pixels[(shape.height - 1) * (shape.width + 3) + 3], 1, shape);
            image.row_stride = -static_cast<std::ptrdiff_t>((shape.width + 3) * sizeof(T));
            std::vector<std::uint32_t> patterns;
            for (std::size_t i = 0; i < shape.area(); ++i)
                patterns.push_back(compute_reference_pattern<T>(
                    image, static_cast<long>(i / shape.width), static_cast<long>(i % shape.width),
                    points, radius, sampling));
            for (const Mapping mapping : {Mapping::none, Mapping::u2, Mapping::ri, Mapping::riu2}) {
                if (points > 24 && (mapping == Mapping::none || mapping == Mapping::ri)) continue;
                const Lbp lbp(points, radius, sampling, mapping);
                const auto codes = compute_codes(lbp, image);
                for (std::size_t i = 0; i < codes.size(); ++i)
                    REQUIRE(codes[i] == compute_reference_code(lbp, patterns[i], points, mapping));
                add_to_fingerprint(codes);
            }
        }
}

}  // namespace

TEST_SUITE_BEGIN("lbp");

TEST_CASE("codes match the reference implementation") {
    check_codes<std::uint8_t>(4);
    check_codes<std::uint8_t>(256);
    check_codes<std::uint16_t>(65536);
    check_codes<float>(256);
    check_codes<double>(65536);
}

TEST_CASE("direct and integral histograms match reference counts") {
    const Shape shape{37, 53};
    const auto pixels = generate_random_values<std::uint8_t>(shape.area(), 9, 2);
    const BatchView image(pixels.data(), 1, shape);
    const auto masks = generate_random_values<std::uint8_t>(3 * shape.area(), 2, 3);
    const std::vector<std::size_t> region_indices{0, 1, 2, 3};
    const Regions nested(shape, {{0, 0, 37, 53}, {0, 0, 30, 53}, {0, 9, 37, 53}, {5, 9, 30, 40}},
                         region_indices);
    for (const Lbp& lbp : {Lbp(), Lbp(8, 1, Sampling::square, Mapping::riu2),
                           Lbp(9, 2, Sampling::circle, Mapping::none)})
        for (const Regions& regions : {Regions::grid(shape, 1, 1), Regions::grid(shape, 3, 5),
                                       Regions::from_masks({masks.data(), 3, shape}), nested}) {
            const auto codes = compute_codes(lbp, image);
            std::vector<std::int32_t> expected(regions.size() * lbp.bins()),
                direct(expected.size()), integral(expected.size());
            for (std::size_t region = 0; region < regions.size(); ++region)
                for (const Rectangle& box : regions[region])
                    for (std::size_t y = box.top; y < box.bottom; ++y)
                        for (std::size_t x = box.left; x < box.right; ++x)
                            ++expected[region * lbp.bins() + codes[y * shape.width + x]];
            lbp.histograms(image, regions, direct.data());
            IntegralHistogram({codes.data(), 1, shape}, lbp.bins())
                .histograms(regions, integral.data());
            CHECK(direct == expected);
            CHECK(integral == expected);
            add_to_fingerprint(direct);
        }
}

TEST_CASE("invalid arguments throw") {
    const std::vector<float> flat(400), not_finite{NAN};
    std::vector<std::uint8_t> out(400);
    CHECK_THROWS_AS(Lbp(8, 0), std::invalid_argument);
    CHECK_THROWS_AS(Lbp(32, 4, Sampling::circle, Mapping::none), std::invalid_argument);
    CHECK_THROWS_AS(Lbp().codes({not_finite.data(), 1, {1, 1}}, out.data()), std::invalid_argument);
    CHECK_THROWS_AS(
        Lbp().histograms({flat.data(), 1, {20, 20}}, Regions::grid({20, 20}, 1, 1), out.data()),
        std::invalid_argument);
    CHECK_THROWS_AS(
        Lbp().histograms({flat.data(), 1, {10, 20}}, Regions::grid({20, 10}, 1, 1), out.data()),
        std::invalid_argument);
}

TEST_SUITE_END();
