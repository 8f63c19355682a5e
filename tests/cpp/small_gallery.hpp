// Random textures as classes, for the tests of the collaborative matcher.
#pragma once

#include <numeric>

#include "quadface/collaborative_matcher.hpp"
#include "test_support.hpp"

struct SmallGallery {
    static constexpr std::size_t size = 7;
    static constexpr quadface::Shape shape{41, 37};

    quadface::MultiScaleLbpExtractor extractor{
        {.channels = {{true, 2, 1}, {false, 4, 3}}, .grids = {{2, 4, 4, 1}, {2, 2, 2, 3}}}};
    std::vector<std::uint8_t> pixels =
        generate_random_values<std::uint8_t>(size * shape.area(), 256, 13);
    quadface::BatchView images{pixels.data(), size, shape};
    std::vector<std::uint8_t> descriptors =
        std::vector<std::uint8_t>(size * extractor.get_descriptor_size());

    SmallGallery() { extractor.compute_descriptors(images, {}, descriptors.data(), nullptr); }

    // Image i has class i.
    quadface::CollaborativeMatcher build_matcher(std::size_t shortlist_size) const {
        quadface::TemplateSet templates{{}, std::vector<std::int64_t>(size), size};
        for (std::size_t i = 0; i < size; ++i)
            templates.descriptors.push_back(&descriptors[i * extractor.get_descriptor_size()]);
        std::iota(templates.class_indices.begin(), templates.class_indices.end(), 0);
        return {extractor,
                {.matchers = {{1, 3, 1, 0.004f, 2, 1}}, .shortlist_size = shortlist_size},
                templates};
    }
};
