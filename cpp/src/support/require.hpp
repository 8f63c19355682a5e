// Argument validation. The messages reach the users of every language binding.
#pragma once

#include <sstream>
#include <stdexcept>

#include "quadface/batch_view.hpp"
#include "quadface/limits.hpp"

namespace quadface {

inline std::ostream& operator<<(std::ostream& stream, Shape shape) {
    return stream << '(' << shape.height << ", " << shape.width << ')';
}

template <class... Parts>
void require(bool condition, const Parts&... message) {
    if (condition) return;
    std::ostringstream text;
    (text << ... << message);
    throw std::invalid_argument(text.str());
}

}  // namespace quadface
