// Small exports of each estimator, written without Python.
#pragma once

#include <map>
#include <sstream>
#include <string>

#include "fuzz/export_harness.hpp"
#include "quadface/lbp.hpp"
#include "small_gallery.hpp"

// The entries of a format 2 export by name, each as "TYPE COUNT\n" and its bytes.
struct ExportBuilder {
    std::map<std::string, std::string> entries;

    template <class T>
    void set_values(const std::string& name, const char* type, const std::vector<T>& values) {
        const auto* bytes = reinterpret_cast<const char*>(values.data());
        entries[name] = std::string(type) + ' ' + std::to_string(values.size()) + '\n' +
                        std::string(bytes, bytes + values.size() * sizeof(T));
    }
    void set_integers(const std::string& name, const std::vector<std::int64_t>& values) {
        set_values(name, "int64", values);
    }
    void set_numbers(const std::string& name, const std::vector<double>& values) {
        set_values(name, "float64", values);
    }
    void set_text(const std::string& name, const std::string& text) {
        set_values<char>(name, "uint8", {text.begin(), text.end()});
    }
    void set_parameters(const std::string& prefix, const quadface::Parameters& parameters) {
        for (const auto& [name, value] : parameters) set_numbers(prefix + name, {value});
    }

    std::string serialize_entries() const {
        std::string bytes;
        for (const auto& [name, entry] : entries) bytes += name + ' ' + entry;
        return bytes;
    }
    quadface::Model load_model() const {
        return load_export(add_export_header(serialize_entries()));
    }
};

// Image i of SmallGallery has the label 'a' + i.
inline ExportBuilder start_export(const std::string& estimator_name) {
    ExportBuilder builder;
    builder.set_text("estimator", estimator_name);
    builder.set_integers("height", {SmallGallery::shape.height});
    builder.set_integers("aligned_height", {SmallGallery::shape.height});
    builder.set_integers("width", {SmallGallery::shape.width});
    builder.set_text("alignment", "unknown");
    builder.set_text("frame", "head");
    builder.set_text("detector", "");
    builder.set_text("labels", "abcdefg");
    builder.set_integers("label_sizes", {1, 1, 1, 1, 1, 1, 1});
    return builder;
}

// Those of SmallGallery::extractor.
inline void set_extractor_parameters(ExportBuilder& builder) {
    builder.set_parameters("extractor.", {{"version", 1},
                                          {"face_units", 24},
                                          {"unit_pixels", 4},
                                          {"margin_units", 3},
                                          {"quantization_scale", 120},
                                          {"inner_sigma", 1},
                                          {"outer_sigma", 2},
                                          {"black_level", 1.5},
                                          {"zero_shift_bias", 1.006}});
    builder.set_parameters("extractor.channels.0.",
                           {{"band_pass", 1}, {"radius", 2}, {"smoothing", 1}});
    builder.set_parameters("extractor.channels.1.",
                           {{"band_pass", 0}, {"radius", 4}, {"smoothing", 3}});
    builder.set_parameters(
        "extractor.grids.0.",
        {{"channel_count", 2}, {"cell_size", 4}, {"stride", 4}, {"tiles_per_side", 1}});
    builder.set_parameters(
        "extractor.grids.1.",
        {{"channel_count", 2}, {"cell_size", 2}, {"stride", 2}, {"tiles_per_side", 3}});
}

inline ExportBuilder build_recognizer_export(const SmallGallery& gallery) {
    ExportBuilder builder = start_export("FaceRecognizer");
    set_extractor_parameters(builder);
    builder.set_parameters("matcher.", {{"version", 1},
                                        {"max_l1_shift", 5},
                                        {"class_size_exponent", -0.75},
                                        {"shortlist_size", 128},
                                        {"shortlist_max_l1_shift", 2},
                                        {"shortlist_class_fraction", 0.5}});
    builder.set_parameters("matcher.matchers.0.", {{"grid_index", 1},
                                                   {"max_shift", 3},
                                                   {"max_tile_shift", 1},
                                                   {"ridge", 0.004},
                                                   {"residual_weight", 2},
                                                   {"weight", 1}});
    builder.set_numbers("thresholds", {0.8, 0.8});
    builder.set_integers("class_indices", {0, 1, 2, 3, 4, 5, 6});
    builder.set_values("descriptors", "uint8", gallery.descriptors);
    return builder;
}

// Each class's coefficients are its own centred features.
inline ExportBuilder build_classifier_export(const SmallGallery& gallery) {
    ExportBuilder builder = start_export("FaceClassifier");
    set_extractor_parameters(builder);
    const auto [rows, columns, channels, bins] = gallery.extractor.get_grid_shape(1);
    const std::size_t size = rows * columns * channels * bins,
                      stride = gallery.extractor.get_descriptor_size();
    std::vector<float> coefficients;
    for (std::size_t end = stride; end <= gallery.descriptors.size(); end += stride)
        for (std::size_t i = end - size; i < end; ++i)
            coefficients.push_back(static_cast<float>(gallery.descriptors[i] - 10) * 1e-6f);
    builder.set_text("reference", "");
    builder.set_values("mean", "float32", std::vector<float>(size, 10));
    builder.set_values("coefficients", "float32", coefficients);
    builder.set_numbers("intercepts", std::vector<double>(gallery.size));
    return builder;
}

inline ExportBuilder build_quadtree_export(const SmallGallery& gallery) {
    ExportBuilder builder = start_export("QuadtreeLBPClassifier");
    const std::vector<std::int64_t> rectangles{0, 0, 0, 20, 37, 1, 20, 0, 41, 9, 1, 30, 9, 41, 37};
    const quadface::Lbp lbp;
    std::vector<std::int32_t> counts(gallery.size * 2 * lbp.bins());
    lbp.histograms(gallery.images, quadface::Regions::from_table(gallery.shape, rectangles),
                   counts.data());
    builder.set_integers("lbp.points", {8});
    builder.set_numbers("lbp.radius", {1});
    builder.set_text("lbp.sampling", "square");
    builder.set_text("lbp.mapping", "u2");
    builder.set_integers("rectangles", rectangles);
    builder.set_numbers("weights", {1, 2});
    builder.set_integers("n_neighbors", {3});
    builder.set_integers("class_indices", {0, 1, 2, 3, 4, 5, 6});
    builder.set_values("histograms", "int32", counts);
    return builder;
}

inline std::vector<ExportBuilder> build_all_exports(const SmallGallery& gallery) {
    return {build_recognizer_export(gallery), build_classifier_export(gallery),
            build_quadtree_export(gallery)};
}

inline quadface::ImageView get_gallery_face(const SmallGallery& gallery, std::size_t index) {
    return {&gallery.pixels[index * gallery.shape.area()], gallery.shape.height,
            gallery.shape.width};
}
