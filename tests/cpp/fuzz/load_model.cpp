// A libFuzzer target for Model::load. docs/cpp.md gives the commands.
#include "export_harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string bytes(data, data + size);
    if (!exercise_export(bytes) && bytes.starts_with("quadface-export 2"))
        exercise_export(add_export_header(bytes.substr(bytes.find('\n') + 1)));
    return 0;
}
