// The CRC-32 of zlib and PNG. The deployed library depends on no other, so it is implemented here.
#pragma once

#include <cstdint>
#include <span>

namespace quadface {

// Extends `checksum`, which is 0 for no bytes.
std::uint32_t update_crc32(std::uint32_t checksum, std::span<const char> bytes);

}  // namespace quadface
