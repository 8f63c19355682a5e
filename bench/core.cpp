// Times the C++ interface on synthetic pixels, for comparison with the Python calls in scaling.py.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <vector>

#include "quadface/chi_square.hpp"
#include "quadface/chi_square_index.hpp"
#include "quadface/instruction_set.hpp"
#include "quadface/lbp.hpp"

using namespace quadface;

template <class Function>
void print_timing(const char* name, std::size_t count, Function function) {
    double best = 1e9;
    for (int round = 0; round < 7; ++round) {
        const auto start = std::chrono::steady_clock::now();
        function();
        best = std::min(
            best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    std::printf("%-28s %6zu images %10.2f us each\n", name, count,
                1e6 * best / static_cast<double>(count));
}

int main() {
    std::printf("instruction set: %s\n", instruction_set().c_str());
    const Shape shape{128, 128}, bins{64, 59};
    constexpr std::size_t max_count = 4000, gallery = 400;
    std::vector<std::uint8_t> pixels(max_count * shape.area()), codes(pixels.size());
    std::generate(pixels.begin(), pixels.end(), [random = std::mt19937()]() mutable {
        return static_cast<std::uint8_t>(random());
    });
    std::vector<std::int32_t> counts(max_count * bins.area());
    std::vector<double> distances(max_count * gallery);
    const Lbp square, circle(8, 1, Sampling::circle);
    const Regions grid = Regions::grid(shape, 8, 8);
    square.histograms({pixels.data(), max_count, shape}, grid, counts.data());
    const BatchView stored(&counts[(max_count - gallery) * bins.area()], gallery, bins);
    ChiSquareIndex index(bins);
    index.add(stored);
    for (const std::size_t count : {std::size_t{1}, max_count - gallery}) {
        const BatchView images(pixels.data(), count, shape), probes(counts.data(), count, bins);
        print_timing("codes, 3x3", count, [&] { square.codes(images, codes.data()); });
        print_timing("codes, circle", count, [&] { circle.codes(images, codes.data()); });
        print_timing("histograms, 8x8 grid", count,
                     [&] { square.histograms(images, grid, counts.data()); });
        print_timing("chi-square against 400", count,
                     [&] { chi_square(probes, stored, {}, distances.data()); });
        print_timing("nearest of 400", count, [&] { index.search(probes, 1); });
    }
}
