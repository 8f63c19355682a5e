// The contents of an export of any format version: named, flat arrays.
//
// Each entry is taken once. One that remains is an error, so a model from a later version is never
// applied in part. All errors are std::invalid_argument.
#pragma once

#include <cstring>
#include <iosfwd>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "quadface/batch_view.hpp"
#include "quadface/parameters.hpp"
#include "support/buffer.hpp"

namespace quadface {

struct ExportArray {
    ExportArray(DataType type, std::size_t count)
        : dtype(type), size(count), bytes(count * get_item_size(type)) {}

    // T must match dtype.
    template <class T>
    std::span<const T> get_values() const {
        return {reinterpret_cast<const T*>(bytes.data()), size};
    }

    DataType dtype;
    std::size_t size;
    Buffer<char> bytes;
};

class ExportEntries {
public:
    void add_array(const std::string& name, ExportArray array);
    template <class T>
    void add_values(const std::string& name, std::span<const T> values) {
        ExportArray array(get_data_type<T>(), values.size());
        if (!values.empty()) std::memcpy(array.bytes.data(), values.data(), values.size_bytes());
        add_array(name, std::move(array));
    }
    void add_text(const std::string& name, std::string_view text);

    ExportArray take_array(const std::string& name);
    ExportArray take_array(const std::string& name, DataType dtype);
    std::string take_text(const std::string& name);
    // One int64 in [1, max_value].
    std::size_t take_count(const std::string& name, std::size_t max_value);
    // One float64.
    double take_number(const std::string& name);
    // Every number whose name starts with `prefix`, without the prefix.
    Parameters take_parameters(const std::string& prefix);

    void require_all_taken() const;

private:
    std::map<std::string, ExportArray> arrays_;
};

// Reads an entire export. Memory is at most proportional to the stream's length, whatever sizes
// the export declares.
ExportEntries read_export(std::istream& stream);

}  // namespace quadface
