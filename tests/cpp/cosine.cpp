#include <algorithm>
#include <cmath>

#include "quadface/cosine_index.hpp"
#include "test_support.hpp"

using namespace quadface;

TEST_SUITE_BEGIN("cosine");

TEST_CASE("the pruned search equals the first entries of the full ranking") {
    constexpr std::size_t row_count = 1100, probe_count = 5, k = 6;
    for (const std::size_t dimension : {std::size_t{5}, std::size_t{130}}) {
        auto values = generate_random_values<float>(row_count * dimension, 1000, 17);
        for (float& value : values) value -= 499.5f;
        const std::span<const float> rows(values), probes = rows.last(probe_count * dimension);
        const CosineIndex index = CosineIndex(dimension)
                                      .append(rows.first(21 * dimension))
                                      .append(rows.subspan(21 * dimension));
        const Neighbours top = index.search(probes, k), all = index.search(probes, row_count);
        for (std::size_t probe = 0; probe < probe_count; ++probe) {
            CHECK(top.indices[probe * k] ==
                  static_cast<std::int64_t>(row_count - probe_count + probe));
            CHECK(std::abs(top.distances[probe * k] + 1) < 1e-12);
            CHECK(std::equal(&top.indices[probe * k], &top.indices[probe * k] + k,
                             &all.indices[probe * row_count]));
        }
        add_to_fingerprint(all.distances);
    }
}

TEST_CASE("a cosine search does not depend on the thread count" * doctest::test_suite("threads")) {
    const auto values = generate_random_values<float>(5000 * 64, 1000, 18);
    const CosineIndex index = CosineIndex(64).append(values, {3});
    const std::span<const float> probes(values.data(), 40 * 64);
    CHECK(index.search(probes, 5, {}, {3}).indices == index.search(probes, 5).indices);
}

TEST_SUITE_END();
