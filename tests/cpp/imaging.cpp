#include <algorithm>
#include <cmath>

#include "quadface/lighting.hpp"
#include "quadface/relevance.hpp"
#include "quadface/resampling.hpp"
#include "test_support.hpp"

using namespace quadface;

TEST_SUITE_BEGIN("imaging");

TEST_CASE("resize checks its intermediate shape before it builds a resampler") {
    // An empty batch builds none, so only the earlier check can throw.
    const std::uint8_t pixel = 0;
    const BatchView images{&pixel, 0, {8, 64}};
    float out = 0;
    CHECK_THROWS_WITH(resize(images, get_full_window(images.shape), {1 << 26, 1}, &out),
                      doctest::Contains("exceeds the limit"));
}

TEST_CASE("downscaling computes block means") {
    for (const Shape size : {Shape{1, 1}, Shape{7, 50}, Shape{33, 17}}) {
        const Shape shape{size.height * 2, size.width * 3};
        const auto pixels = generate_random_values<std::uint8_t>(shape.area(), 256, 10);
        std::vector<float> resized(size.area());
        resize({pixels.data(), 1, shape},
               {0, 0, static_cast<double>(shape.height), static_cast<double>(shape.width)}, size,
               resized.data());
        for (std::size_t i = 0; i < resized.size(); ++i) {
            double sum = 0;
            for (std::size_t part = 0; part < 6; ++part)
                sum += pixels[(i / size.width * 2 + part / 3) * shape.width + i % size.width * 3 +
                              part % 3];
            CHECK(std::abs(resized[i] - sum / 6) < 1e-3);
        }
        add_to_fingerprint(resized);
    }
}

TEST_CASE("rotation by 180 degrees reverses the pixels") {
    const auto pixels = generate_random_values<std::uint8_t>(5 * 7, 256, 11);
    std::vector<std::uint8_t> rotated(pixels.size());
    warp({pixels.data(), 1, {5, 7}}, {6, 4, -1, 0}, {5, 7}, rotated.data());
    CHECK(std::equal(pixels.rbegin(), pixels.rend(), rotated.begin()));
}

TEST_CASE("equalize preserves order and tan_triggs is bounded") {
    const Shape shape{29, 43};
    const auto pixels = generate_random_values<std::uint8_t>(shape.area(), 90, 12);
    std::vector<std::uint8_t> equalized(pixels.size());
    std::vector<float> normalized(pixels.size());
    equalize({pixels.data(), 1, shape}, equalized.data());
    tan_triggs({pixels.data(), 1, shape}, {}, normalized.data());
    for (std::size_t i = 1; i < pixels.size(); ++i) {
        CHECK((pixels[i] < pixels[i - 1]) == (equalized[i] < equalized[i - 1]));
        CHECK(std::abs(normalized[i]) <= 10);
    }
    add_to_fingerprint(equalized);
    add_to_fingerprint(normalized);
}

TEST_CASE("t statistic of a typical, a constant and a separating pixel") {
    const std::vector<float> pixels{0, 0.1f, 9, 2, 0.1f, 9, 4, 0.1f, 3, 6, 0.1f, 3};
    const std::vector<std::int64_t> classes{0, 0, 1, 1};
    std::vector<double> t(3);
    relevance_map({pixels.data(), 4, {1, 3}}, classes, 2, Contrast::signed_t, t.data());
    CHECK(t == std::vector<double>{-std::sqrt(8), 0, std::sqrt(8)});
}

TEST_SUITE_END();
