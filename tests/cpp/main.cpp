// Runs the selected tests once per instruction set and prints the fingerprint of each run.
#define DOCTEST_CONFIG_IMPLEMENT
#include <iostream>
#include <set>

#include "quadface/instruction_set.hpp"
#include "test_support.hpp"

int main(int argument_count, char** arguments) {
    std::set<std::uint64_t> fingerprints;
    bool failed = false;
    for (const std::string& name : quadface::instruction_sets()) {
        quadface::use_instruction_set(name);
        fingerprint = 0;
        doctest::Context context(argument_count, arguments);
        // The default order depends on the checkout's path and is part of the fingerprint.
        context.setOption("order-by", "suite");
        context.setOption("no-intro", true);
        failed |= context.run() != 0;
        if (context.shouldExit()) return failed;
        std::cout << name << " fingerprint " << std::hex << fingerprint << std::dec << '\n';
        fingerprints.insert(fingerprint);
    }
    if (fingerprints.size() > 1) std::cout << "FAILED: results differ between instruction sets\n";
    return failed || fingerprints.size() != 1;
}
