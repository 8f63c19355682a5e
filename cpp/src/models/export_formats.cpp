// docs/cpp.md describes the formats.
#include <algorithm>
#include <bit>
#include <vector>

#include "models/export_entries.hpp"
#include "models/token_reader.hpp"
#include "quadface/lbp.hpp"
#include "support/require.hpp"

namespace quadface {
namespace {

static_assert(std::endian::native == std::endian::little, "exports are little-endian");

template <class T>
void add_scalar(ExportEntries& entries, const std::string& name, T value) {
    entries.add_values<T>(name, {&value, 1});
}

// Format 1 has class indices and no labels, so the labels are the indices as text.
void add_index_labels(ExportEntries& entries, std::int64_t class_count) {
    std::string labels;
    std::vector<std::int64_t> sizes;
    for (std::int64_t index = 0; index < class_count; ++index) {
        labels += std::to_string(index);
        sizes.push_back(std::ssize(std::to_string(index)));
    }
    entries.add_text("labels", labels);
    entries.add_values<std::int64_t>("label_sizes", sizes);
}

// The vectors grow with the values that are present, never to a declared size.
ExportEntries read_format_1(TokenReader& reader) {
    ExportEntries entries;
    entries.add_text("estimator", "QuadtreeLBPClassifier");
    entries.add_text("alignment", "unknown");
    entries.add_text("frame", "paper");
    entries.add_text("detector", "");
    add_scalar<std::int64_t>(entries, "n_neighbors", 1);

    const std::int64_t points = reader.read_integer("POINTS", limits::max_points);
    const double radius = reader.read_number("RADIUS");
    const std::string sampling = reader.read_token("SAMPLING"),
                      mapping = reader.read_token("MAPPING");
    const std::size_t bin_count =
        Lbp(static_cast<int>(points), radius, parse_sampling(sampling), parse_mapping(mapping))
            .bins();
    add_scalar(entries, "lbp.points", points);
    add_scalar(entries, "lbp.radius", radius);
    entries.add_text("lbp.sampling", sampling);
    entries.add_text("lbp.mapping", mapping);
    const std::int64_t height = reader.read_integer("HEIGHT");
    add_scalar(entries, "height", height);
    add_scalar(entries, "aligned_height", height);
    add_scalar(entries, "width", reader.read_integer("WIDTH"));
    const std::int64_t rectangle_count = reader.read_integer("RECTANGLES"),
                       image_count = reader.read_integer("IMAGES");

    std::vector<std::int64_t> rectangles;
    std::size_t region_count = 0;
    for (std::int64_t i = 0; i < rectangle_count; ++i) {
        rectangles.push_back(reader.read_integer("REGION", limits::max_regions));
        region_count = static_cast<std::size_t>(rectangles.back()) + 1;
        for (const char* field : {"TOP", "LEFT", "BOTTOM", "RIGHT"})
            rectangles.push_back(reader.read_integer(field));
    }
    entries.add_values<std::int64_t>("rectangles", rectangles);
    std::vector<double> weights;
    while (weights.size() < region_count) weights.push_back(reader.read_number("WEIGHT"));
    entries.add_values<double>("weights", weights);

    std::vector<std::int64_t> class_indices;
    std::vector<std::int32_t> counts;
    std::int64_t class_count = 0;
    for (std::int64_t image = 0; image < image_count; ++image) {
        class_indices.push_back(reader.read_integer("CLASS", image_count - 1));
        class_count = std::max(class_count, class_indices.back() + 1);
        for (std::size_t i = 0; i < region_count * bin_count; ++i)
            counts.push_back(
                static_cast<std::int32_t>(reader.read_integer("COUNT", limits::max_pixels)));
    }
    require(reader.skip_to_end(), "the export is damaged: values follow its last image");
    entries.add_values<std::int64_t>("class_indices", class_indices);
    entries.add_values<std::int32_t>("histograms", counts);
    add_index_labels(entries, class_count);
    return entries;
}

DataType parse_data_type(const std::string& name) {
    const std::map<std::string, DataType> types{
        {"uint8", DataType::uint8},    {"uint16", DataType::uint16}, {"uint32", DataType::uint32},
        {"int32", DataType::int32},    {"int64", DataType::int64},   {"float32", DataType::float32},
        {"float64", DataType::float64}};
    require(types.contains(name), "the data type '", name, "' is unknown");
    return types.at(name);
}

// The length and the checksum are verified before any array is allocated.
ExportEntries read_format_2(TokenReader& reader) {
    const auto size = static_cast<std::uint64_t>(reader.read_integer("SIZE"));
    const std::int64_t checksum = reader.read_integer("CHECKSUM", UINT32_MAX);
    const std::uint64_t actual_size = reader.get_remaining_bytes();
    require(size == actual_size, "the export is ", actual_size < size ? "truncated" : "damaged",
            ": it has ", actual_size, " bytes of entries; expected ", size);
    require(reader.compute_checksum() == checksum,
            "the export is damaged: its checksum does not match");
    ExportEntries entries;
    while (reader.get_remaining_bytes() > 0) {
        const std::string name = reader.read_token("NAME");
        const DataType dtype = parse_data_type(reader.read_token("TYPE"));
        const auto count = static_cast<std::size_t>(reader.read_integer("COUNT"));
        require(count <= reader.get_remaining_bytes() / get_item_size(dtype), "entry '", name,
                "' declares ", count, " values, more than the export holds");
        ExportArray array(dtype, count);
        reader.read_bytes(array.bytes.data(), count * get_item_size(dtype));
        entries.add_array(name, std::move(array));
    }
    return entries;
}

}  // namespace

ExportEntries read_export(std::istream& stream) {
    TokenReader reader(stream);
    constexpr std::string_view signature = "quadface-export ";
    std::string start(std::min<std::uint64_t>(signature.size(), reader.get_remaining_bytes()), ' ');
    reader.read_bytes(start.data(), start.size());
    require(signature.starts_with(start),
            "this is not a quadface export: write one with quadface.export_cpp");
    const std::int64_t version = reader.read_integer("VERSION");
    require(version == 1 || version == 2, "export format ", version,
            " is not supported; expected 1 or 2: upgrade the quadface library");
    return version == 1 ? read_format_1(reader) : read_format_2(reader);
}

}  // namespace quadface
