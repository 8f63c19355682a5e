// The kernels are compiled once per instruction set; their results are bit-identical.
#pragma once

#include <string>
#include <vector>

namespace quadface {

// The instruction sets that this processor supports, slowest first.
std::vector<std::string> instruction_sets();

// The active one: the fastest, unless the environment variable QUADFACE_SIMD names another.
std::string instruction_set();

// Applies to the entire process. Throws std::invalid_argument if `name` is not supported.
void use_instruction_set(const std::string& name);

}  // namespace quadface
