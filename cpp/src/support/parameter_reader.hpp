// Reads a config from Parameters. A missing, out-of-range or unknown name is an error, so a config
// from another version is never applied in part.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>

#include "quadface/parameters.hpp"
#include "support/require.hpp"

namespace quadface {

class ParameterReader {
public:
    explicit ParameterReader(Parameters parameters) : unread_(std::move(parameters)) {}

    bool contains(const std::string& name) const { return unread_.contains(name); }

    // Assigns the parameter to `field`, whose type must represent it.
    template <class T>
    void read(const std::string& name, T& field) {
        const auto entry = unread_.extract(name);
        require(!entry.empty(), "parameter '", name, "' is missing");
        const double value = entry.mapped();
        // Integers above 2^53 are not exact in a double.
        const double high = std::fmin(static_cast<double>(std::numeric_limits<T>::max()),
                                      std::is_integral_v<T> ? 0x1p53 : HUGE_VAL);
        require(value >= static_cast<double>(std::numeric_limits<T>::lowest()) && value <= high &&
                    (std::is_floating_point_v<T> || value == std::floor(value)),
                "parameter '", name, "' has the invalid value ", value);
        field = static_cast<T>(value);
    }

    // Calls read_item("name.0."), read_item("name.1.") and so on while `first_field` exists.
    template <class ReadItem>
    void read_list(const std::string& name, const char* first_field, ReadItem read_item) {
        for (std::size_t index = 0;; ++index) {
            const std::string prefix = name + '.' + std::to_string(index) + '.';
            if (!contains(prefix + first_field)) return;
            read_item(prefix);
        }
    }

    void require_all_read() const {
        if (unread_.empty()) return;
        require(false, "parameter '", unread_.begin()->first,
                "' is unknown to this version of quadface");
    }

private:
    Parameters unread_;
};

}  // namespace quadface
