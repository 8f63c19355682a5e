#include "models/token_reader.hpp"

#include <algorithm>
#include <charconv>
#include <locale>
#include <vector>

#include "support/crc32.hpp"
#include "support/require.hpp"

namespace quadface {
namespace {

constexpr std::size_t max_token_size = 128, checksum_block_size = 1 << 16;

bool is_space(char character) {
    return character == ' ' || (character >= '\t' && character <= '\r');
}

std::streambuf& get_source(std::istream& stream) {
    require(stream.good(), "the stream is not readable");
    return *stream.rdbuf();
}

}  // namespace

TokenReader::TokenReader(std::istream& stream) : source_(get_source(stream)) {
    const std::streamoff start = source_.pubseekoff(0, std::ios::cur, std::ios::in),
                         end = source_.pubseekoff(0, std::ios::end, std::ios::in);
    require(start >= 0 && end >= start, "the stream is not seekable");
    source_.pubseekpos(start, std::ios::in);
    remaining_bytes_ = static_cast<std::uint64_t>(end - start);
}

std::string TokenReader::read_token(const char* field) {
    for (std::string token;;) {
        require(remaining_bytes_ > 0, "the export is truncated at ", field);
        --remaining_bytes_;
        const auto character = static_cast<char>(source_.sbumpc());
        if (is_space(character)) {
            if (token.empty()) continue;
            return token;
        }
        // Tokens appear in messages, so they must be printable.
        require(character > ' ' && character <= '~' && token.size() < max_token_size,
                "the export is damaged at ", field);
        token += character;
    }
}

std::int64_t TokenReader::read_integer(const char* field, std::int64_t max_value) {
    const std::string token = read_token(field);
    std::int64_t value = -1;
    const char* end = std::from_chars(token.data(), token.data() + token.size(), value).ptr;
    require(*end == 0 && value >= 0 && value <= max_value, field, " is '", token,
            "'; expected an integer between 0 and ", max_value);
    return value;
}

double TokenReader::read_number(const char* field) {
    // Some standard libraries have no from_chars for double.
    std::istringstream text(read_token(field));
    text.imbue(std::locale::classic());
    double value = 0;
    text >> value;
    require(!text.fail() && text.eof(), field, " is '", text.str(), "'; expected a number");
    return value;
}

void TokenReader::read_bytes(char* out, std::size_t size) {
    const auto count = static_cast<std::streamsize>(size);
    require(size <= remaining_bytes_ && (size == 0 || source_.sgetn(out, count) == count),
            "the export is truncated");
    remaining_bytes_ -= size;
}

std::uint32_t TokenReader::compute_checksum() {
    const std::uint64_t total_size = remaining_bytes_;
    std::vector<char> block(checksum_block_size);
    std::uint32_t checksum = 0;
    while (remaining_bytes_ > 0) {
        block.resize(std::min<std::uint64_t>(block.size(), remaining_bytes_));
        read_bytes(block.data(), block.size());
        checksum = update_crc32(checksum, block);
    }
    source_.pubseekoff(-static_cast<std::streamoff>(total_size), std::ios::cur, std::ios::in);
    remaining_bytes_ = total_size;
    return checksum;
}

bool TokenReader::skip_to_end() {
    for (; remaining_bytes_ > 0; --remaining_bytes_)
        if (!is_space(static_cast<char>(source_.sbumpc()))) return false;
    return true;
}

}  // namespace quadface
