#include "arrays.hpp"
#include "quadface/instruction_set.hpp"
#include "quadface/limits.hpp"

namespace {

constexpr const char* instruction_sets_docstring =
    R"(List the SIMD instruction sets that this processor supports.

Returns
-------
list of str
    Names such as "sse2", "avx2", "avx512" or "neon", slowest first.

Examples
--------
>>> import quadface as qf
>>> qf.instruction_set() in qf.instruction_sets()
True
)";

constexpr const char* instruction_set_docstring =
    R"(Return the SIMD instruction set that the kernels use.

It is the fastest of `instruction_sets`, unless the environment variable ``QUADFACE_SIMD`` names
another. The kernels' results are identical on all of them.

Returns
-------
str
    A name from `instruction_sets`.

Raises
------
ValueError
    If ``QUADFACE_SIMD`` names an instruction set that this processor does not support.
)";

}  // namespace

PYBIND11_MODULE(_core, module) {
    using namespace quadface;
    // A generated signature would precede the summary line. _core.pyi has the signatures.
    pybind11::options options;
    options.disable_function_signatures();
    module.def("instruction_sets", instruction_sets, instruction_sets_docstring);
    module.def("instruction_set", instruction_set, instruction_set_docstring);
    module.def("use_instruction_set", use_instruction_set);
    module.def("require_result_fits", limits::require_result_fits);
    module.def("require_image_shape", [](bindings::Size shape) {
        limits::require_image_shape({shape.first, shape.second});
    });
    module.attr("MAX_REGIONS") = limits::max_regions;
    bindings::bind_regions(module);
    bindings::bind_lbp(module);
    bindings::bind_matching(module);
    bindings::bind_faces(module);
    bindings::bind_imaging(module);
    bindings::bind_alignment(module);
    bindings::bind_model(module);
    bindings::bind_tracking(module);
}
