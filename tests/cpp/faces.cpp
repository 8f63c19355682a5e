#include <cmath>
#include <future>

#include "small_gallery.hpp"

using namespace quadface;

TEST_SUITE_BEGIN("faces");

TEST_CASE("each template matches its own image with and without a shortlist") {
    const SmallGallery gallery;
    constexpr std::size_t size = SmallGallery::size;
    add_to_fingerprint(gallery.descriptors);
    for (const std::size_t shortlist_size : {std::size_t{4}, size}) {
        const CollaborativeMatcher matcher = gallery.build_matcher(shortlist_size);
        std::vector<std::int64_t> ranked(size * size);
        std::vector<double> scores(size * size), claim_scores(size * size);
        matcher.identify(gallery.images, size, ranked.data(), scores.data());
        matcher.verify(gallery.images, ranked, claim_scores.data());
        for (std::size_t probe = 0; probe < size; ++probe) {
            CHECK(ranked[probe * size] == static_cast<std::int64_t>(probe));
            CHECK(std::abs(scores[probe * size] - 1) < 0.05);
            CHECK(claim_scores[probe * size] == scores[probe * size]);
            for (std::size_t rank = 1; rank < size; ++rank)
                CHECK(claim_scores[probe * size + rank] < 0.3);
        }
        add_to_fingerprint(scores);
        add_to_fingerprint(claim_scores);
    }
}

TEST_CASE("registration to the same image gives zero shift") {
    const SmallGallery gallery;
    std::vector<std::uint8_t> descriptor(gallery.extractor.get_descriptor_size());
    const auto [rows, columns, channels, bins] = gallery.extractor.get_grid_shape(0);
    Shift shift{9, 9};
    gallery.extractor.compute_descriptors(
        {gallery.pixels.data(), 1, gallery.shape},
        {gallery.descriptors.data(), rows * columns * channels * bins}, descriptor.data(), &shift);
    CHECK(shift.dy == 0);
    CHECK(shift.dx == 0);
    CHECK(std::equal(descriptor.begin(), descriptor.end(), gallery.descriptors.begin()));
}

TEST_CASE("concurrent calls on one matcher give the scores of one thread" *
          doctest::test_suite("threads")) {
    const SmallGallery gallery;
    for (const std::size_t shortlist_size : {std::size_t{4}, gallery.size}) {
        const CollaborativeMatcher matcher = gallery.build_matcher(shortlist_size);
        const auto compute_scores = [&](std::size_t threads) {
            std::vector<std::int64_t> class_indices(gallery.size);
            std::vector<double> scores(gallery.size);
            matcher.identify(gallery.images, 1, class_indices.data(), scores.data(), {threads});
            return scores;
        };
        auto concurrent = std::async(std::launch::async, compute_scores, std::size_t{3});
        const std::vector<double> expected = compute_scores(1);
        CHECK(concurrent.get() == expected);
    }
}

TEST_SUITE_END();
