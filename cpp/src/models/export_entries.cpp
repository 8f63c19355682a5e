#include "models/export_entries.hpp"

#include "support/require.hpp"

namespace quadface {
namespace {

// Far more than any model has.
constexpr std::size_t max_entry_count = 4096;

template <class T>
T take_scalar(ExportEntries& entries, const std::string& name) {
    const ExportArray array = entries.take_array(name, get_data_type<T>());
    require(array.size == 1, "entry '", name, "' has ", array.size, " values; expected 1");
    return array.get_values<T>()[0];
}

}  // namespace

void ExportEntries::add_array(const std::string& name, ExportArray array) {
    require(arrays_.size() < max_entry_count, "there are more than ", max_entry_count, " entries");
    require(arrays_.emplace(name, std::move(array)).second, "entry '", name, "' occurs twice");
}

void ExportEntries::add_text(const std::string& name, std::string_view text) {
    add_values(name, std::span(reinterpret_cast<const std::uint8_t*>(text.data()), text.size()));
}

ExportArray ExportEntries::take_array(const std::string& name) {
    auto entry = arrays_.extract(name);
    require(!entry.empty(), "entry '", name, "' is missing");
    return std::move(entry.mapped());
}

ExportArray ExportEntries::take_array(const std::string& name, DataType dtype) {
    ExportArray array = take_array(name);
    require(array.dtype == dtype, "entry '", name, "' has the wrong data type");
    return array;
}

std::string ExportEntries::take_text(const std::string& name) {
    const ExportArray array = take_array(name, DataType::uint8);
    return {array.bytes.data(), array.bytes.data() + array.size};
}

std::size_t ExportEntries::take_count(const std::string& name, std::size_t max_value) {
    const auto value = take_scalar<std::int64_t>(*this, name);
    require(value >= 1 && static_cast<std::size_t>(value) <= max_value, name,
            " must be between 1 and ", max_value, ", not ", value);
    return static_cast<std::size_t>(value);
}

double ExportEntries::take_number(const std::string& name) {
    return take_scalar<double>(*this, name);
}

Parameters ExportEntries::take_parameters(const std::string& prefix) {
    Parameters parameters;
    for (auto entry = arrays_.lower_bound(prefix);
         entry != arrays_.end() && entry->first.starts_with(prefix);) {
        const std::string name = entry++->first;
        parameters[name.substr(prefix.size())] = take_number(name);
    }
    return parameters;
}

void ExportEntries::require_all_taken() const {
    if (arrays_.empty()) return;
    require(false, "entry '", arrays_.begin()->first, "' is unknown to this version of quadface");
}

}  // namespace quadface
