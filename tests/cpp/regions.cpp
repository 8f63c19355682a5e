#include <algorithm>

#include "quadface/quadtree.hpp"
#include "test_support.hpp"

using namespace quadface;

TEST_SUITE_BEGIN("regions");

TEST_CASE("quadtrees tile the image and merged regions respect the threshold") {
    const Shape shape{45, 71};
    auto map = generate_random_values<double>(shape.area(), 10, 4);
    for (std::size_t i = 0; i < map.size(); ++i)
        map[i] += static_cast<double>(i % shape.width + i / shape.width);
    const double range =
        *std::max_element(map.begin(), map.end()) - *std::min_element(map.begin(), map.end());
    const Regions split = quadtree(map, shape, {0.5, 2, false}),
                  merged = quadtree(map, shape, {0.5, 2, true});
    CHECK(merged.size() < split.size());
    for (const Regions* regions : {&split, &merged}) {
        std::vector<int> cover(shape.area());
        for (std::size_t region = 0; region < regions->size(); ++region) {
            double low = 1e9, high = 0;
            for (const Rectangle& box : (*regions)[region])
                for (std::size_t y = box.top; y < box.bottom; ++y)
                    for (std::size_t i = y * shape.width + box.left;
                         i < y * shape.width + box.right; ++i)
                        ++cover[i], low = std::min(low, map[i]), high = std::max(high, map[i]);
            CHECK((high - low) / range <= 0.5);
        }
        CHECK(cover == std::vector<int>(shape.area(), 1));
        add_to_fingerprint(regions->mean(map));
    }
}

TEST_CASE("invalid rectangles throw") {
    const std::vector<std::size_t> one_region{0, 0}, two_regions{0, 1}, gap{0, 2};
    const std::vector<Rectangle> crossing{{0, 2, 6, 4}, {2, 0, 4, 6}};
    CHECK(Regions({6, 6}, crossing, two_regions).size() == 2);
    CHECK_THROWS_AS(Regions({6, 6}, crossing, one_region), std::invalid_argument);
    CHECK_THROWS_AS(Regions({6, 6}, crossing, gap), std::invalid_argument);
    CHECK_THROWS_AS(Regions({5, 6}, crossing, two_regions), std::invalid_argument);
    CHECK_THROWS_AS(Regions::grid({4, 4}, 5, 1), std::invalid_argument);
}

TEST_SUITE_END();
