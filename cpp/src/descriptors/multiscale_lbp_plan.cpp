#include "descriptors/multiscale_lbp_plan.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "descriptors/dense_cell_histograms.hpp"
#include "imaging/separable.hpp"
#include "simd/face_kernel_table.hpp"
#include "support/parameter_reader.hpp"

namespace quadface {
namespace {

// These bound the scratch memory that a config from a file can request.
constexpr std::size_t max_channel_count = 16, max_grid_count = 8, max_face_units = 48;
constexpr int max_margin_units = 8;
// Above this, the products in one simd::byte_block_size block can overflow 16 bits.
constexpr float max_quantization_scale = 120;

void require_valid_config(const MultiScaleLbpConfig& config) {
    require(config.version == 1, "multi-scale LBP version ", config.version,
            " is not supported; expected 1");
    require(config.unit_pixels == simd::unit_pixels, "unit_pixels must be ", simd::unit_pixels);
    require(config.face_units >= 4 && config.face_units <= max_face_units,
            "face_units must be between 4 and ", max_face_units);
    require(config.margin_units >= 0 && config.margin_units <= max_margin_units,
            "margin_units must be between 0 and ", max_margin_units);
    require(config.quantization_scale >= 1 && config.quantization_scale <= max_quantization_scale,
            "quantization_scale must be between 1 and ", max_quantization_scale);
    require(config.inner_sigma >= 0.1f && config.inner_sigma < config.outer_sigma &&
                config.outer_sigma <= 16,
            "sigmas must satisfy 0.1 <= inner_sigma < outer_sigma <= 16");
    require(config.black_level >= 0.01f && config.black_level <= 255,
            "black_level must be between 0.01 and 255");
    require(config.zero_shift_bias >= 1 && config.zero_shift_bias <= 2,
            "zero_shift_bias must be between 1 and 2");
    require(config.channels.size() <= max_channel_count, "channels must have at most ",
            max_channel_count, " entries");
    for (const Channel& channel : config.channels)
        require(channel.smoothing % 2 == 1 && channel.smoothing < 32 && channel.radius <= 32,
                "a channel's smoothing must be odd and below 32, and its radius at most 32");
    require(!config.grids.empty() && config.grids.size() <= max_grid_count &&
                config.grids.front().tiles_per_side == 1,
            "grids must have 1 to ", max_grid_count, " entries, the first with tiles_per_side 1");
}

// Fixed noise with an amplitude below one grey level. Without it, all pixels of a saturated area
// fall in one bin, far from the histogram of the same area with slight sensor noise.
std::vector<float> generate_dither(Shape frame) {
    const Buffer<float> white = allocate_float_plane(frame.area()),
                        smooth = allocate_float_plane(frame.area());
    std::minstd_rand random;  // the standard fixes its sequence
    for (std::size_t i = 0; i < frame.area(); ++i)
        white[i] = static_cast<float>(random() % 1024) / 1024;
    SeparableFilter(frame, {0.25f, 0.5f, 0.25f}).apply(white.data(), smooth.data());
    return {smooth.data(), smooth.data() + frame.area()};
}

std::vector<std::uint8_t> build_sqrt_lookup_table(const CellGrid& grid, float quantization_scale) {
    const auto side = static_cast<float>(grid.cell_size * simd::unit_pixels);
    std::vector<std::uint8_t> table;
    for (float count = 0; count < 256; ++count)
        table.push_back(static_cast<std::uint8_t>(
            std::min(std::sqrt(count) / side, 1.0f) * quantization_scale + 0.5f));
    return table;
}

GridPlan plan_grid(const MultiScaleLbpConfig& config, const CellGrid& grid, std::size_t offset) {
    require(grid.channel_count >= 1 && grid.channel_count <= config.channels.size(),
            "a grid's channel_count must be between 1 and ", config.channels.size());
    require(grid.cell_size >= 1 && grid.cell_size <= config.face_units && grid.stride >= 1 &&
                grid.stride <= config.face_units,
            "a grid's cell_size and stride must be between 1 and ", config.face_units);
    const std::size_t cells_per_side = (config.face_units - grid.cell_size) / grid.stride + 1;
    require(grid.tiles_per_side >= 1 && cells_per_side % grid.tiles_per_side == 0,
            "a grid's tiles_per_side must divide its ", cells_per_side, " cells per side");
    const std::size_t tile_side = cells_per_side / grid.tiles_per_side,
                      cell_bytes = grid.channel_count * simd::unit_bins,
                      tile_bytes = tile_side * tile_side * cell_bytes;
    require(tile_bytes % simd::byte_block_size == 0, "a tile has ", tile_bytes,
            " bytes; expected a multiple of ", simd::byte_block_size);
    return {grid,
            cells_per_side,
            tile_side,
            cell_bytes,
            tile_bytes,
            offset,
            build_sqrt_lookup_table(grid, config.quantization_scale)};
}

}  // namespace

MultiScaleLbpConfig MultiScaleLbpConfig::parse(const Parameters& parameters) {
    ParameterReader reader(parameters);
    MultiScaleLbpConfig config;
    reader.read_list("channels", "radius", [&](const std::string& prefix) {
        Channel& channel = config.channels.emplace_back();
        reader.read(prefix + "band_pass", channel.band_pass);
        reader.read(prefix + "radius", channel.radius);
        reader.read(prefix + "smoothing", channel.smoothing);
    });
    reader.read_list("grids", "cell_size", [&](const std::string& prefix) {
        CellGrid& grid = config.grids.emplace_back();
        reader.read(prefix + "channel_count", grid.channel_count);
        reader.read(prefix + "cell_size", grid.cell_size);
        reader.read(prefix + "stride", grid.stride);
        reader.read(prefix + "tiles_per_side", grid.tiles_per_side);
    });
    reader.read("version", config.version);
    reader.read("face_units", config.face_units);
    reader.read("unit_pixels", config.unit_pixels);
    reader.read("margin_units", config.margin_units);
    reader.read("quantization_scale", config.quantization_scale);
    reader.read("inner_sigma", config.inner_sigma);
    reader.read("outer_sigma", config.outer_sigma);
    reader.read("black_level", config.black_level);
    reader.read("zero_shift_bias", config.zero_shift_bias);
    reader.require_all_read();
    return config;
}

MultiScaleLbpPlan::MultiScaleLbpPlan(MultiScaleLbpConfig extractor_config)
    : config(std::move(extractor_config)) {
    require_valid_config(config);
    lattice_units = config.face_units + 2 * static_cast<std::size_t>(config.margin_units);
    frame = {lattice_units * simd::unit_pixels, lattice_units * simd::unit_pixels};
    for (const Channel& channel : config.channels) operators.emplace_back(8, channel.radius);
    for (const CellGrid& grid : config.grids) {
        grids.push_back(plan_grid(config, grid, descriptor_size));
        descriptor_size += grid.get_tile_count() * grids.back().tile_bytes;
    }
    dither = generate_dither(frame);
}

MultiScaleLbpPlan::~MultiScaleLbpPlan() = default;

std::vector<Shift> enumerate_shifts(int max_shift, int max_l1_distance) {
    std::vector<Shift> shifts{{0, 0}};
    for (int dy = -max_shift; dy <= max_shift; ++dy)
        for (int dx = -max_shift; dx <= max_shift; ++dx)
            if ((dy || dx) && std::abs(dy) + std::abs(dx) <= max_l1_distance)
                shifts.push_back({dy, dx});
    return shifts;
}

}  // namespace quadface
