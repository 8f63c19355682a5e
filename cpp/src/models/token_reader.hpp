// Reads an export's text and bytes without passing its end. Errors are std::invalid_argument.
#pragma once

#include <cstdint>
#include <istream>
#include <string>

namespace quadface {

// Tokens are separated by white space and independent of the locale.
// `field` names a value in errors.
class TokenReader {
public:
    explicit TokenReader(std::istream& stream);

    std::uint64_t get_remaining_bytes() const { return remaining_bytes_; }
    // Consumes one white space character after the token, so a truncated token is an error.
    std::string read_token(const char* field);
    std::int64_t read_integer(const char* field, std::int64_t max_value = INT64_MAX);
    double read_number(const char* field);
    void read_bytes(char* out, std::size_t size);
    // The CRC-32 of the remaining bytes, without consuming them.
    std::uint32_t compute_checksum();
    // Returns false if anything but white space remains.
    bool skip_to_end();

private:
    std::streambuf& source_;
    std::uint64_t remaining_bytes_;
};

}  // namespace quadface
