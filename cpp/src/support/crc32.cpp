#include "support/crc32.hpp"

#include <array>

namespace quadface {
namespace {

// Slicing-by-8: tables[n][byte] is the remainder of `byte` followed by n zero bytes.
constexpr auto tables = [] {
    std::array<std::array<std::uint32_t, 256>, 8> result{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
        std::uint32_t remainder = byte;
        for (auto& table : result) {
            for (int bit = 0; bit < 8; ++bit)
                remainder = remainder >> 1 ^ (remainder & 1 ? 0xedb88320u : 0);
            table[byte] = remainder;
        }
    }
    return result;
}();

}  // namespace

std::uint32_t update_crc32(std::uint32_t checksum, std::span<const char> bytes) {
    std::uint32_t remainder = ~checksum;
    for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
        const std::uint64_t previous = remainder;
        remainder = 0;
        for (std::size_t i = 0; i < 8; ++i)
            remainder ^=
                tables[7 - i][(previous >> 8 * i ^ static_cast<std::uint8_t>(bytes[i])) & 255];
    }
    for (const char byte : bytes)
        remainder = remainder >> 8 ^ tables[0][(remainder ^ static_cast<std::uint8_t>(byte)) & 255];
    return ~remainder;
}

}  // namespace quadface
