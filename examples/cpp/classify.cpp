// Prints each face's predicted label and best score: classify model.qfx face.pgm...
// The model comes from quadface.export_cpp. A face is an 8-bit binary PGM without comments.
#include <fstream>
#include <iostream>
#include <quadface/model.hpp>

quadface::Image read_pgm(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    std::string signature;
    unsigned short width = 0, height = 0, max_value = 0;
    file >> signature >> width >> height >> max_value;
    if (signature != "P5" || max_value != 255)
        throw std::runtime_error(path + " is not an 8-bit binary PGM");
    quadface::Image image{std::vector<std::uint8_t>(std::size_t{height} * width), height, width};
    if (!file.ignore().read(reinterpret_cast<char*>(image.pixels.data()), std::ssize(image.pixels)))
        throw std::runtime_error(path + " is truncated");
    return image;
}

int main(int argument_count, char** arguments) try {
    if (argument_count < 3) throw std::runtime_error("usage: classify model.qfx face.pgm...");
    const auto model = quadface::Model::load(arguments[1]);
    std::cout.precision(12);
    for (int i = 2; i < argument_count; ++i) {
        // For an uncropped photo: model.align(photo, {left_eye, right_eye}).
        const quadface::Image face = read_pgm(arguments[i]);
        std::cout << model.predict(face).value_or("(unknown)") << '\t' << model.rank(face)[0].score
                  << '\n';
    }
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
