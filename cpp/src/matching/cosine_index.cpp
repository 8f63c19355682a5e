#include "quadface/cosine_index.hpp"

#include <atomic>
#include <cmath>
#include <cstring>
#include <mutex>
#include <numeric>

#include "matching/top_k.hpp"
#include "simd/kernels.hpp"
#include "support/buffer.hpp"
#include "support/parallel.hpp"
#include "support/require.hpp"

namespace quadface {
namespace {

constexpr std::size_t group_rows = simd::cosine_group_rows;
// The codes of a block fit in the L2 cache, and an append copies at most one block.
constexpr std::size_t values_per_block = std::size_t{1} << 17;
constexpr std::size_t probes_per_task = 32;
// Keeps a dot product of codes within int32.
constexpr std::size_t max_dimension = std::size_t{1} << 17;
// Probes use 7 bits, so that two products with row codes fit in 16 bits.
constexpr double max_row_code = 127, max_probe_code = 63;
constexpr int row_code_offset = 128;
// Exceeds the rounding error of computing a bound in single precision.
constexpr float rounding_allowance = 1e-5f;

// The unit vector is scale * codes plus a residual whose norm is `error`.
struct Quantization {
    double inverse_norm;
    float scale, error;
};

Quantization quantize_vector(const float* vector, std::size_t dimension, double max_code,
                             std::int8_t* codes, const char* name) {
    const simd::Kernels& kernels = simd::get_kernels();
    const simd::ValueStatistics values =
        kernels.compute_value_statistics(vector, DataType::float32, dimension);
    require(values.finite, name, " must not contain NaN or infinity");
    const double max_magnitude = std::max(-values.low, values.high);
    require(max_magnitude > 0, name, " must not contain a zero vector, which has no direction");
    const double inverse_norm =
        1 / std::sqrt(kernels.compute_dot_product(vector, vector, dimension));
    const double scale = max_magnitude / max_code * inverse_norm;
    const double squared_error =
        kernels.quantize_values(vector, dimension, max_code / max_magnitude, codes);
    return {inverse_norm, static_cast<float>(scale),
            static_cast<float>(std::sqrt(squared_error) * scale)};
}

struct Probe {
    const float* vector;
    std::vector<std::int8_t> codes;
    Quantization quantization;
    std::int32_t code_sum;

    Probe(const float* values, std::size_t dimension)
        : vector(values),
          codes(round_up(dimension, 4)),
          quantization(quantize_vector(values, dimension, max_probe_code, codes.data(), "probes")),
          code_sum(std::accumulate(codes.begin(), codes.end(), 0)) {}
};

std::size_t count_vectors(std::span<const float> values, std::size_t dimension, const char* name) {
    require(values.size() % dimension == 0, name, " has ", values.size(),
            " values; expected a multiple of the dimension, ", dimension);
    return values.size() / dimension;
}

}  // namespace

struct CosineIndex::Block {
    std::vector<float> vectors;
    std::vector<double> inverse_norms;
    // Padded to a multiple of group_rows, in the layout of simd::CosineRows.
    std::vector<float> scales, errors;
    Buffer<std::uint8_t> codes;

    // The rows of `prefix`, which may be null, followed by `added`.
    Block(const Block* prefix, std::span<const float> added, std::size_t dimension) {
        const std::size_t first = prefix ? prefix->inverse_norms.size() : 0,
                          count = first + added.size() / dimension, stride = round_up(dimension, 4);
        vectors.reserve(count * dimension);
        inverse_norms.resize(count);
        scales.resize(round_up(count, group_rows));
        errors.resize(scales.size());
        codes = Buffer<std::uint8_t>(scales.size() * stride);
        std::fill_n(codes.data(), scales.size() * stride, std::uint8_t{0});
        if (prefix) {
            vectors.assign(prefix->vectors.begin(), prefix->vectors.end());
            std::copy_n(prefix->inverse_norms.begin(), first, inverse_norms.begin());
            std::copy_n(prefix->scales.begin(), first, scales.begin());
            std::copy_n(prefix->errors.begin(), first, errors.begin());
            std::copy_n(prefix->codes.data(), prefix->scales.size() * stride, codes.data());
        }
        vectors.insert(vectors.end(), added.begin(), added.end());
        std::vector<std::int8_t> row_codes(stride);
        for (std::size_t row = first; row < count; ++row) {
            const Quantization quantization = quantize_vector(
                &vectors[row * dimension], dimension, max_row_code, row_codes.data(), "vectors");
            inverse_norms[row] = quantization.inverse_norm;
            scales[row] = quantization.scale;
            errors[row] = quantization.error;
            std::uint8_t* target = &codes[(row - row % group_rows) * stride + row % group_rows * 4];
            for (std::size_t i = 0; i < stride; i += 4) {
                std::uint32_t word;
                std::memcpy(&word, &row_codes[i], 4);
                word ^= 0x80808080u;  // adds row_code_offset to each byte
                std::memcpy(target + i * group_rows, &word, 4);
            }
        }
    }

    // Writes an upper bound on each row's similarity and returns the largest.
    float compute_bounds(const Probe& probe, float* bounds) const {
        const float error = probe.quantization.error;
        return simd::get_kernels().compute_cosine_bounds(
            {codes.data(), scales.data(), errors.data(), scales.size(), probe.codes.size()},
            {probe.codes.data(), row_code_offset * probe.code_sum, probe.quantization.scale,
             1 + error, error + rounding_allowance * (1 + error)},
            bounds);
    }
};

CosineIndex::CosineIndex(std::size_t dimension) : dimension_(dimension) {
    require(dimension >= 1 && dimension <= max_dimension, "dimension must be between 1 and ",
            max_dimension, ", not ", dimension);
    rows_per_block_ =
        round_up(std::min<std::size_t>(values_per_block / dimension, 1024), group_rows);
}

std::size_t CosineIndex::bytes() const {
    return size_ * (dimension_ * sizeof(float) + sizeof(double)) +
           round_up(size_, group_rows) * (round_up(dimension_, 4) + 2 * sizeof(float));
}

std::span<const float> CosineIndex::get_row(std::size_t index) const {
    require(index < size_, "row index ", static_cast<std::ptrdiff_t>(index), " is not in [0, ",
            size_, ")");
    return {&blocks_[index / rows_per_block_]->vectors[index % rows_per_block_ * dimension_],
            dimension_};
}

CosineIndex CosineIndex::append(std::span<const float> vectors, const Execution& execution) const {
    CosineIndex result = *this;
    result.size_ += count_vectors(vectors, dimension_, "vectors");
    if (vectors.empty()) return result;
    result.blocks_.resize(divide_up(result.size_, rows_per_block_));
    const std::size_t first_block = size_ / rows_per_block_;
    const auto build_blocks = [&](std::size_t begin, std::size_t end) {
        for (std::size_t block = first_block + begin; block < first_block + end; ++block) {
            const std::size_t first = std::max(size_, block * rows_per_block_),
                              last = std::min(result.size_, (block + 1) * rows_per_block_);
            result.blocks_[block] = std::make_shared<Block>(
                result.blocks_[block].get(),
                vectors.subspan((first - size_) * dimension_, (last - first) * dimension_),
                dimension_);
        }
    };
    parallel_for(result.blocks_.size() - first_block,
                 2.0 * static_cast<double>(rows_per_block_ * dimension_), execution, build_blocks);
    return result;
}

Neighbours CosineIndex::search(std::span<const float> probes, std::size_t k, const Groups& groups,
                               const Execution& execution) const {
    const std::size_t probe_count = count_vectors(probes, dimension_, "probes");
    k = validate_search(probe_count, size_, k, groups);
    std::vector<Probe> quantized;
    for (std::size_t i = 0; i < probe_count; ++i)
        quantized.emplace_back(&probes[i * dimension_], dimension_);
    std::vector<TopKHeap> heaps(probe_count, TopKHeap(k));
    std::vector<std::atomic<double>> min_similarities(probe_count);
    for (std::atomic<double>& similarity : min_similarities) similarity = -HUGE_VAL;
    std::mutex heap_mutex;

    const auto search_block = [&](std::size_t probe_index, std::size_t block_index, float* bounds) {
        const Block& block = *blocks_[block_index];
        const Probe& probe = quantized[probe_index];
        double min_similarity = min_similarities[probe_index];
        if (block.compute_bounds(probe, bounds) < min_similarity) return;
        for (std::size_t i = 0; i < block.inverse_norms.size(); ++i) {
            const std::size_t row = block_index * rows_per_block_ + i;
            if (bounds[i] < min_similarity || groups.excludes(probe_index, row)) continue;
            const double product = simd::get_kernels().compute_dot_product(
                probe.vector, &block.vectors[i * dimension_], dimension_);
            const double similarity = std::clamp(
                product * (probe.quantization.inverse_norm * block.inverse_norms[i]), -1.0, 1.0);
            if (similarity < min_similarity) continue;
            const std::lock_guard lock(heap_mutex);
            heaps[probe_index].push({-similarity, row});
            min_similarity = -heaps[probe_index].get_pruning_threshold();
            min_similarities[probe_index].store(min_similarity, std::memory_order_relaxed);
        }
    };
    const std::size_t values_per_task =
        std::min(probe_count, probes_per_task) * std::min(size_, rows_per_block_) * dimension_;
    parallel_for(divide_up(probe_count, probes_per_task) * blocks_.size(),
                 0.03 * static_cast<double>(values_per_task), execution,
                 [&](std::size_t begin, std::size_t end) {
                     const Buffer<float> bounds(rows_per_block_);
                     for (std::size_t task = begin; task < end; ++task) {
                         const std::size_t first = task / blocks_.size() * probes_per_task;
                         for (std::size_t i = first;
                              i < std::min(probe_count, first + probes_per_task); ++i)
                             search_block(i, task % blocks_.size(), bounds.data());
                     }
                 });
    return collect_neighbours(std::move(heaps), k);
}

}  // namespace quadface
