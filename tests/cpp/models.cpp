#include <algorithm>
#include <cmath>

#include "export_builder.hpp"

using namespace quadface;
using doctest::Contains;

namespace {

// Two regions of 4 bins, and three images.
const std::string format_1_export =
    "quadface-export 1 2 1 circle none\n41 37 2 3\n0 0 0 20 37\n1 20 0 41 37\n0.5\n1.25e-1\n"
    "0 200 170 170 200 200 180 180 217\n1 740 0 0 0 777 0 0 0\n1 0 0 0 740 0 0 0 777\n";

}  // namespace

TEST_SUITE_BEGIN("models");

TEST_CASE("each estimator predicts the labels of its own images") {
    const SmallGallery gallery;
    for (const ExportBuilder& builder : build_all_exports(gallery)) {
        const Model model = builder.load_model();
        for (std::size_t i = 0; i < gallery.size; ++i)
            CHECK(model.predict(get_gallery_face(gallery, i)) == model.get_labels()[i]);
        CHECK(model.rank(get_gallery_face(gallery, 0), 99).size() == gallery.size);
    }
}

TEST_CASE("a view with padded or reversed rows gives the same score") {
    const SmallGallery gallery;
    const auto [height, width] = gallery.shape;
    std::vector<std::uint8_t> reversed(height * 64);
    for (std::size_t y = 0; y < height; ++y)
        std::copy_n(&gallery.pixels[y * width], width, &reversed[(height - 1 - y) * 64]);
    const ImageView view{&reversed[(height - 1) * 64], height, width, -64},
        face = get_gallery_face(gallery, 0);
    for (const ExportBuilder& builder : build_all_exports(gallery)) {
        const Model model = builder.load_model();
        CHECK(model.rank(view, 2)[1].score == model.rank(face, 2)[1].score);
        CHECK(model.align(view, {{9, 12}, {25, 14}}).pixels ==
              model.align(face, {{9, 12}, {25, 14}}).pixels);
        CHECK(model.resize(view).pixels == model.resize(face).pixels);
    }
}

TEST_CASE("a recognizer accepts only faces above its thresholds") {
    const SmallGallery gallery;
    const ImageView face = get_gallery_face(gallery, 1);
    const auto unknown_pixels = generate_random_values<std::uint8_t>(gallery.shape.area(), 256, 99);
    const Image unknown{unknown_pixels, face.height, face.width},
        blank{std::vector<std::uint8_t>(gallery.shape.area(), 80), face.height, face.width};
    ExportBuilder builder = build_recognizer_export(gallery);
    Model model = builder.load_model();
    CHECK(model.identify(face).label == "b");
    CHECK((model.verify(face, "b") && !model.verify(face, "a")));
    CHECK((!model.identify(unknown) && !model.predict(unknown)));

    builder.set_numbers("thresholds", {-1e30, -1e30});
    model = builder.load_model();
    CHECK((model.identify(unknown) && model.verify(unknown, "a")));
    CHECK((!model.identify(blank) && !model.verify(blank, "a") && !model.predict(blank)));

    builder.set_numbers("thresholds", {});
    model = builder.load_model();
    CHECK((!model.is_calibrated() && !model.identify(face) && !model.verify(face, "b")));
    CHECK(model.predict(face) == "b");
}

TEST_CASE("invalid arguments throw") {
    const SmallGallery gallery;
    const Model model = build_recognizer_export(gallery).load_model();
    const ImageView face = get_gallery_face(gallery, 0);
    using Error = std::invalid_argument;
    CHECK_THROWS_WITH_AS(model.predict({face.pixels, face.width, face.height}),
                         Contains("(37, 41)"), Error);
    CHECK_THROWS_WITH_AS(model.predict({nullptr, 41, 37}), Contains("null"), Error);
    CHECK_THROWS_WITH_AS(model.predict({face.pixels, 41, 37, 36}), Contains("row_stride"), Error);
    CHECK_THROWS_WITH_AS(model.predict(Image{{1, 2}, 41, 37}), Contains("2 pixels"), Error);
    CHECK_THROWS_WITH_AS(model.rank(face, 0), Contains("top"), Error);
    CHECK_THROWS_WITH_AS(model.verify(face, "z"), Contains("not enrolled"), Error);
    CHECK_THROWS_WITH_AS(model.align(face, {{9, 12}}), Contains("2 or 5"), Error);
    CHECK_THROWS_WITH_AS(model.align(face, {{9, 12}, {NAN, 12}}), Contains("outside"), Error);
    CHECK_THROWS_WITH_AS(model.align(face, std::vector<Point>(5, {NAN, 1})), Contains("not those"),
                         Error);
    CHECK_THROWS_WITH_AS(build_quadtree_export(gallery).load_model().identify(face),
                         Contains("needs a FaceRecognizer"), Error);
}

TEST_CASE("every truncation throws") {
    const SmallGallery gallery;
    for (const std::string& bytes :
         {format_1_export, add_export_header(build_quadtree_export(gallery).serialize_entries())}) {
        CHECK(exercise_export(bytes));
        for (std::size_t size = 0; size < bytes.size(); ++size)
            CHECK_THROWS_WITH_AS(load_export(bytes.substr(0, size)), Contains("truncated"),
                                 ExportError);
        CHECK_THROWS_WITH_AS(load_export(bytes + "0"), Contains("damaged"), ExportError);
    }
}

TEST_CASE("a flipped bit anywhere in format 2 throws") {
    const std::string bytes =
        add_export_header(build_quadtree_export(SmallGallery()).serialize_entries());
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        std::string damaged = bytes;
        damaged[i] ^= 0x10;
        CHECK_THROWS_AS(load_export(damaged), ExportError);
    }
}

TEST_CASE("declared sizes and versions are validated") {
    for (const auto& [bytes, message] : std::map<std::string, const char*>{
             {"quadface-export 3 0 0\n", "upgrade"},
             {"quadface-export 2 999999999999999 0\n", "truncated"},
             {add_export_header("descriptors uint8 999999999999999\n"), "more than the export"},
             {add_export_header("mean float64 2305843009213693952\n"), "more than the export"},
             {"quadface-export 1 8 1 square u2\n9 9 999999999999999 1\n", "truncated"},
             {"quadface-export 1 24 1 circle none\n9 9 1 999999999999999\n0 0 0 9 9\n1\n0 0\n",
              "truncated"},
             {"quadface-export 1 8 1 square u2\n9 9 -1 1\n", "RECTANGLES"}})
        CHECK_THROWS_WITH_AS(load_export(bytes), Contains(message), ExportError);
}

TEST_CASE("a missing or unknown entry throws") {
    for (ExportBuilder builder :
         {build_quadtree_export(SmallGallery()), build_recognizer_export(SmallGallery())}) {
        for (const auto& [name, entry] : builder.entries) {
            ExportBuilder incomplete = builder;
            incomplete.entries.erase(name);
            CHECK_THROWS_AS(incomplete.load_model(), ExportError);
        }
        builder.set_numbers("temperature", {1});
        CHECK_THROWS_WITH_AS(builder.load_model(), Contains("'temperature' is unknown"),
                             ExportError);
    }
}

// The sanitizers are the oracle of the next two tests.
TEST_CASE("extreme scalars load or throw") {
    const SmallGallery gallery;
    std::size_t rejected_count = 0;
    for (const ExportBuilder& original :
         {build_recognizer_export(gallery), build_quadtree_export(gallery)})
        for (const auto& [name, entry] : original.entries) {
            ExportBuilder builder = original;
            if (entry.starts_with("float64 1\n"))
                for (const double value : {-1.0, 0.0, 1e-40, 3e38, 2147483647.0, double{NAN}}) {
                    builder.set_numbers(name, {value});
                    rejected_count +=
                        !exercise_export(add_export_header(builder.serialize_entries()));
                }
            if (entry.starts_with("int64 1\n"))
                for (const std::int64_t value :
                     {INT64_MIN, std::int64_t{0}, std::int64_t{1}, INT64_MAX}) {
                    builder.set_integers(name, {value});
                    rejected_count +=
                        !exercise_export(add_export_header(builder.serialize_entries()));
                }
        }
    CHECK(rejected_count > 150);
}

TEST_CASE("random mutations load or throw") {
    std::mt19937 random(5);
    const auto mutate = [&](std::string bytes) {
        const std::size_t index = random() % bytes.size();
        switch (random() % 4) {
            case 0: return bytes.erase(index, 1 + random() % 8);
            case 1: return bytes.insert(index, 1 + random() % 12, '9');
            case 2: return bytes.replace(index, 1, 1, static_cast<char>('0' + random() % 10));
            default: return bytes.replace(index, 1, 1, static_cast<char>(random()));
        }
    };
    const std::string entries = build_quadtree_export(SmallGallery()).serialize_entries();
    std::size_t loaded_count = 0;
    for (int trial = 0; trial < 1000; ++trial) {
        loaded_count += exercise_export(mutate(format_1_export));
        loaded_count += exercise_export(add_export_header(mutate(entries)));
    }
    CHECK((loaded_count > 100 && loaded_count < 1500));
}

TEST_SUITE_END();
