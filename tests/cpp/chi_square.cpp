#include "quadface/chi_square.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "quadface/chi_square_index.hpp"
#include "test_support.hpp"

using namespace quadface;

namespace {

template <class T>
void check_all_pairs(std::uint32_t upper_bound, double scale, double tolerance) {
    for (const Shape shape : {Shape{1, 1}, Shape{3, 11}, Shape{19, 59}})
        for (const bool weighted : {false, true}) {
            auto values = generate_random_values<T>(11 * shape.area(), upper_bound, 5);
            for (T& value : values) value = static_cast<T>(value * scale);
            auto weights = generate_random_values<double>(weighted ? shape.height : 0, 5, 6);
            if (weighted) weights[0] = 0.3;
            const BatchView all(values.data(), 11, shape), subset(values.data(), 5, shape);
            std::vector<double> square(11 * 11), rectangular(5 * 11);
            chi_square(all, all, weights, square.data());
            chi_square(subset, all, weights, rectangular.data());
            CHECK(std::equal(rectangular.begin(), rectangular.end(), square.begin()));
            for (std::size_t pair = 0; pair < square.size(); ++pair) {
                double expected = 0;
                for (std::size_t bin = 0; bin < shape.area(); ++bin) {
                    const double x = values[pair / 11 * shape.area() + bin],
                                 y = values[pair % 11 * shape.area() + bin];
                    if (x + y > 0)
                        expected += (weighted ? weights[bin / shape.width] : 1) * (x - y) /
                                    (x + y) * (x - y);
                }
                CHECK(std::abs(square[pair] - expected) <= tolerance * expected);
            }
            add_to_fingerprint(square);
        }
}

}  // namespace

TEST_SUITE_BEGIN("chi_square");

TEST_CASE("pairwise distances match the reference implementation") {
    check_all_pairs<std::uint8_t>(3, 1, 1e-6);
    check_all_pairs<std::int32_t>(100000, 1, 1e-6);
    check_all_pairs<std::int32_t>(1u << 30, 1, 1e-13);
    check_all_pairs<float>(7, 0.01, 1e-6);
    check_all_pairs<double>(7, 0.01, 1e-13);
    check_all_pairs<double>(7, 1e-200, 1e-13);
}

TEST_CASE("search equals brute force") {
    constexpr std::size_t rows = 1100, probes = 9, k = 7;
    for (const Shape shape : {Shape{1, 3}, Shape{11, 59}}) {
        auto counts = generate_random_values<std::uint16_t>(rows * shape.area(), 6, 7);
        // Row totals vary, so that most rows can be pruned, and a few counts exceed 255.
        for (std::size_t i = 0; i < counts.size(); ++i)
            counts[i] =
                static_cast<std::uint16_t>(i % 997 ? counts[i] + i / shape.area() % 23 : 300);
        const auto weights = generate_random_values<double>(shape.height, 1000, 8);
        const auto groups = generate_random_values<std::int64_t>(rows, 4, 9);
        const BatchView gallery(counts.data(), rows, shape), queries(counts.data(), probes, shape);
        ChiSquareIndex index(shape, weights);
        for (std::size_t first = 0; first < rows; first += 275)
            index.add({&counts[first * shape.area()], 275, shape});
        std::vector<std::uint16_t> stored(counts.size());
        index.copy_rows(rows, stored.data());
        CHECK(stored == counts);

        std::vector<double> distances(probes * rows);
        chi_square(queries, gallery, weights, distances.data());
        for (const bool grouped : {false, true}) {
            const Neighbours neighbours = index.search(
                queries, k, grouped ? Groups{{groups.data(), probes}, groups} : Groups{});
            for (std::size_t probe = 0; probe < probes; ++probe) {
                std::vector<std::pair<double, std::int64_t>> order;
                for (std::size_t row = 0; row < rows; ++row)
                    if (!grouped || groups[row] != groups[probe])
                        order.emplace_back(distances[probe * rows + row], row);
                std::sort(order.begin(), order.end());
                for (std::size_t i = 0; i < k; ++i)
                    CHECK(order[i] == std::pair{neighbours.distances[probe * k + i],
                                                neighbours.indices[probe * k + i]});
            }
            add_to_fingerprint(neighbours.indices);
        }
    }
}

TEST_CASE("a failed add leaves the index unchanged") {
    const std::vector<float> rows{1, 2, 3, -4};
    ChiSquareIndex index({1, 2});
    CHECK_THROWS_AS(index.add({rows.data(), 2, {1, 2}}), std::invalid_argument);
    CHECK(index.size() == 0);
    CHECK_THROWS_AS(index.search({rows.data(), 1, {1, 2}}, 1), std::invalid_argument);
}

TEST_SUITE_END();
