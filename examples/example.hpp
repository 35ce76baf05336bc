#pragma once

// What the examples share: their size, their verdict and their pictures.

#include <kiln/kiln.hpp>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace example {

/// The simulator runs kernels on one CPU core, so the examples take smaller sizes there.
inline bool is_simulated() { return kiln::device{}.name().find("Simulated") != std::string::npos; }

/// Calls `run`, which returns whether its results are right.
inline int exit_status(bool (&run)()) {
    try {
        const bool is_right = run();
        std::puts(is_right ? "The results are right." : "The results are WRONG.");
        return is_right ? 0 : 1;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 1;
    }
}

namespace png {

inline std::string big_endian(std::size_t word) {
    return {static_cast<char>(word >> 24), static_cast<char>(word >> 16), static_cast<char>(word >> 8),
            static_cast<char>(word)};
}

inline std::string chunk(const std::string& type, const std::string& data) {
    std::uint32_t crc = ~0U;
    for (const char byte : type + data) {
        crc ^= static_cast<unsigned char>(byte);
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320);
    }
    return big_endian(data.size()) + type + data + big_endian(~crc);
}

/// A zlib stream that compresses nothing.
inline std::string stored(std::string_view data) {
    std::uint32_t low = 1, high = 0;
    for (const char byte : data) {
        low = (low + static_cast<unsigned char>(byte)) % 65521;
        high = (high + low) % 65521;
    }
    std::string out = "\x78\x01";
    for (std::size_t size = 0; !data.empty(); data.remove_prefix(size)) {
        size = std::min<std::size_t>(data.size(), 0xFFFF);
        out += {static_cast<char>(size == data.size()), static_cast<char>(size), static_cast<char>(size >> 8),
                static_cast<char>(~size), static_cast<char>(~size >> 8)};
        out += data.substr(0, size);
    }
    return out + big_endian(high << 16 | low);
}

/// 256 colours, from black through purple and orange to pale yellow.
inline std::string embers() {
    constexpr int stops[][3] = {{0, 0, 0},     {55, 15, 105},  {150, 35, 105},
                                {230, 85, 45}, {250, 175, 30}, {255, 250, 200}};
    std::string colours;
    for (int level = 0; level < 256; ++level) {
        const int below = std::min(level / 51, 4), way = level - 51 * below;
        for (int i = 0; i < 3; ++i)
            colours += static_cast<char>((stops[below][i] * (51 - way) + stops[below + 1][i] * way) / 51);
    }
    return colours;
}

}  // namespace png

/// Writes a PNG file of a 2-D array, in which 0 is black and 1 is brightest.
inline void save_picture(const std::string& path, const kiln::expression<float>& brightness) {
    const auto levels = kiln::astype<std::uint8_t>(255 * clip(brightness, 0, 1));
    const auto rows = pad(levels, {{0, 0}, {1, 0}}).to_host();  // each begins with its filter: 0 for none
    const auto extent = [&](int axis) { return png::big_endian(static_cast<std::size_t>(levels.shape()[axis])); };

    std::ofstream file{path, std::ios::binary};
    file << "\x89PNG\r\n\x1a\n"
         << png::chunk("IHDR", extent(1) + extent(0) + std::string{8, 3, 0, 0, 0})  // a byte picks from the palette
         << png::chunk("PLTE", png::embers()) << png::chunk("IDAT", png::stored(std::string{rows.begin(), rows.end()}))
         << png::chunk("IEND", "");
    if (!file.flush()) throw kiln::file_error{"cannot write " + path};
    std::printf("Wrote %s\n", std::filesystem::absolute(path).c_str());
}

}  // namespace example
