#include <future>

#include "export_builder.hpp"
#include "quadface/chi_square.hpp"
#include "quadface/chi_square_index.hpp"
#include "quadface/lbp.hpp"
#include "test_support.hpp"

using namespace quadface;

TEST_SUITE_BEGIN("threads");

TEST_CASE("results do not depend on the thread count") {
    constexpr std::size_t count = 300;
    const Shape shape{48, 48}, bins{16, 59};
    const auto pixels = generate_random_values<std::uint8_t>(count * shape.area(), 256, 14);

    const auto run = [&](std::size_t threads) {
        const Execution execution{threads};
        std::vector<std::int32_t> counts(count * bins.area());
        Lbp().histograms({pixels.data(), count, shape}, Regions::grid(shape, 4, 4), counts.data(),
                         execution);
        const BatchView all(counts.data(), count, bins);
        std::vector<double> distances(count * count);
        chi_square(all, all, {}, distances.data(), execution);
        ChiSquareIndex index(bins);
        index.add(all, execution);

        return std::tuple{counts, distances,
                          index.search({counts.data(), 60, bins}, 3, {}, execution).indices};
    };
    CHECK(run(1) == run(3));
}

TEST_CASE("an index supports concurrent add and search") {
    const Shape bins{2, 59};
    const auto counts = generate_random_values<std::uint8_t>(100 * bins.area(), 20, 15);
    ChiSquareIndex index(bins);
    const auto add_and_search = [&] {
        for (int round = 0; round < 6; ++round) {
            index.add({counts.data(), 100, bins});
            CHECK(index.search({&counts[5 * bins.area()], 1, bins}, 1).indices[0] == 5);
        }
    };
    auto concurrent = std::async(std::launch::async, add_and_search);
    add_and_search();
    concurrent.get();
    CHECK(index.size() == 1200);
}

TEST_CASE("threads share a loaded model") {
    const SmallGallery gallery;
    for (const ExportBuilder& builder : build_all_exports(gallery)) {
        const Model model = builder.load_model();
        const auto compute_scores = [&] {
            std::vector<double> scores;
            for (std::size_t i = 0; i < gallery.size; ++i) {
                const Image face = model.align(get_gallery_face(gallery, i), {{9, 12}, {25, 14}});
                scores.push_back(model.rank(face, 2)[1].score);
                if (model.is_calibrated()) scores.push_back(model.verify(face, "c").score);
            }
            return scores;
        };
        auto concurrent = std::async(std::launch::async, compute_scores);
        const std::vector<double> scores = compute_scores();
        CHECK(concurrent.get() == scores);
    }
}

TEST_CASE("an exception from poll cancels the call") {
    struct Stop {};
    // A zero stride repeats one row: minutes of computation in little memory unless cancelled.
    const auto row = generate_random_values<std::uint8_t>(1 << 18, 20, 16);
    BatchView many(row.data(), 1500, {1, row.size()});
    many.item_stride = 0;
    std::vector<double> distances(many.count * many.count);
    const Execution execution{2, [] { throw Stop{}; }};
    CHECK_THROWS_AS(chi_square(many, many, {}, distances.data(), execution), Stop);
}

TEST_SUITE_END();
