// The flat form of a component's spec, in which Python and exports pass a config to the core.
#pragma once

#include <map>
#include <string>

namespace quadface {

// Nested names are joined with dots, as in "grids.0.stride". Booleans are 0 or 1.
using Parameters = std::map<std::string, double>;

}  // namespace quadface
