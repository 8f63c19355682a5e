// Cell histograms transposed to one per SIMD lane, so that their dot products with other vectors
// need no horizontal sums. Integer arithmetic makes the products exact.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "simd/face_kernel_table.hpp"
#include "support/buffer.hpp"

namespace quadface {

class BytePanel {
public:
    // `bytes` is a multiple of simd::byte_block_size.
    BytePanel(std::size_t count, std::size_t bytes)
        : count_(count),
          lanes_(round_up(count, simd::panel_lanes)),
          bytes_(bytes),
          stride_(bytes + 64),
          panel_(lanes_ * stride_) {}

    std::size_t lanes() const { return lanes_; }

    // write(index, bytes) supplies each vector. Unused lanes hold unspecified values.
    template <class Write>
    void fill(Write write) {
        const Buffer<std::uint8_t> staged(simd::panel_lanes * stride_);
        std::fill_n(staged.data(), simd::panel_lanes * stride_, std::uint8_t{0});
        for (std::size_t first = 0; first < count_; first += simd::panel_lanes) {
            for (std::size_t i = first; i < std::min(count_, first + simd::panel_lanes); ++i)
                write(i, &staged[(i - first) * stride_]);
            simd::get_kernels().transpose(reinterpret_cast<const float*>(staged.data()),
                                          simd::panel_lanes, stride_ / 4,
                                          reinterpret_cast<float*>(&panel_[first * bytes_]));
        }
    }

    // Writes rows x lanes() dot products with the bytes at `offset` in each row, times `scale`.
    // Lanes before `first_lane` may be skipped.
    void multiply(std::span<const std::uint8_t* const> rows, std::size_t offset, float scale,
                  float* out, std::size_t first_lane = 0) const {
        const std::size_t skipped = first_lane / simd::panel_lanes * simd::panel_lanes;
        simd::get_face_kernels().multiply_bytes(
            {&panel_[skipped * bytes_], count_ - skipped, bytes_, rows.data(), rows.size(), offset,
             scale, lanes_},
            out + skipped);
    }

private:
    std::size_t count_, lanes_, bytes_;
    // A power-of-two stride would map all rows to one cache set. The padding is never used.
    std::size_t stride_;
    Buffer<std::uint8_t> panel_;
};

}  // namespace quadface
