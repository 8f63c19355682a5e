#include <atomic>
#include <cstdlib>

#include "quadface/instruction_set.hpp"
#include "simd/kernels.hpp"
#include "support/require.hpp"

#if defined(QUADFACE_X86)
#include <xsimd/xsimd.hpp>
#endif

namespace quadface {
namespace simd {

// clang-format off
namespace sse2 { extern const Kernels table; }
namespace avx2 { extern const Kernels table; }
namespace avx512 { extern const Kernels table; }
namespace neon { extern const Kernels table; }
// clang-format on

namespace {

std::vector<const Kernels*> get_supported_tables() {
#if defined(QUADFACE_X86)
    const auto processor = xsimd::available_architectures();
    std::vector<const Kernels*> tables{&sse2::table};
    if (processor.avx2) tables.push_back(&avx2::table);
    // Ice Lake, Zen 4 and later: the kernels use their byte permutes and byte dot products.
    if (processor.avx512bw && processor.avx512vbmi && processor.avx512vnni_bw)
        tables.push_back(&avx512::table);
    return tables;
#else
    return {&neon::table};
#endif
}

const Kernels* find_table(const std::string& name, const char* source) {
    const Kernels* found = nullptr;
    std::string choices;
    for (const Kernels* table : get_supported_tables()) {
        if (table->name == name) found = table;
        choices.append(choices.empty() ? "" : ", ").append(table->name);
    }
    require(found, source, " is '", name, "', but this processor supports: ", choices);
    return found;
}

std::atomic<const Kernels*> active_table{nullptr};

}  // namespace

const Kernels& get_kernels() {
    const Kernels* table = active_table.load(std::memory_order_relaxed);
    if (table) return *table;
    const char* forced = std::getenv("QUADFACE_SIMD");
    active_table = table =
        forced && *forced ? find_table(forced, "QUADFACE_SIMD") : get_supported_tables().back();
    return *table;
}

}  // namespace simd

std::vector<std::string> instruction_sets() {
    std::vector<std::string> names;
    for (const simd::Kernels* table : simd::get_supported_tables()) names.emplace_back(table->name);
    return names;
}

std::string instruction_set() { return simd::get_kernels().name; }

void use_instruction_set(const std::string& name) {
    simd::active_table = simd::find_table(name, "the instruction set");
}

}  // namespace quadface
