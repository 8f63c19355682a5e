// What the unit tests and the libFuzzer target do with an export's bytes.
#pragma once

#include <sstream>
#include <string>

#include "quadface/model.hpp"
#include "support/crc32.hpp"

// A correct length and checksum let mutated entries reach the validation behind them.
inline std::string add_export_header(const std::string& entries) {
    return "quadface-export 2 " + std::to_string(entries.size()) + ' ' +
           std::to_string(quadface::update_crc32(0, entries)) + '\n' + entries;
}

inline quadface::Model load_export(const std::string& bytes) {
    std::istringstream stream(bytes);
    return quadface::Model::load(stream);
}

// Returns whether `bytes` load. If they do, it calls every method. Any exception other than the
// documented ones propagates.
inline bool exercise_export(const std::string& bytes) {
    try {
        const quadface::Model model = load_export(bytes);
        const std::size_t height = model.get_preprocessing().height,
                          width = model.get_preprocessing().width;
        if (height * width > 1 << 16) return true;
        quadface::Image face{std::vector<std::uint8_t>(height * width), height, width};
        for (std::size_t i = 0; i < face.pixels.size(); ++i)
            face.pixels[i] = static_cast<std::uint8_t>(i * i % 251);
        model.rank(face, 3);
        if (model.is_calibrated()) {
            model.identify(face);
            model.verify(face, model.get_labels().back());
        }
        model.align(face, {{9, 12}, {25, 14}});
    } catch (const quadface::ExportError&) {
        return false;
    } catch (const std::invalid_argument&) {
        // A valid export may have, for example, a face size that its extractor rejects.
    }
    return true;
}
