// Prints the most frequent k-mers of a FASTA file, each with its count: kmers SEQUENCES.fasta K [HOW_MANY]
// Case is ignored. No k-mer spans two records, or a letter other than A, C, G and T. Of equally frequent ones, the
// first in the alphabet comes first.

#include <kiln/kiln.hpp>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace {

constexpr std::string_view alphabet = "ACGT";
constexpr std::uint8_t gap = 4;
constexpr int longest = 32;  // at two bits for each base

int number_from(std::string_view word, int most) {
    int value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc{} || end != word.data() + word.size() || value < 1 || value > most)
        throw std::runtime_error{"'" + std::string{word} + "' is not a number from 1 to " + std::to_string(most)};
    return value;
}

/// Each base's place in the alphabet, with a gap for any other letter and before each record.
std::vector<std::uint8_t> read_fasta(const std::string& path) {
    std::ifstream file{path};
    std::vector<std::uint8_t> bases;
    for (std::string line; std::getline(file, line);) {
        if (line.starts_with("\xef\xbb\xbf")) line.erase(0, 3);  // a byte order mark
        if (line.starts_with('>')) bases.push_back(gap);
        if (line.starts_with('>') || line.starts_with(';')) continue;
        for (const char each : line) {
            const int letter = static_cast<unsigned char>(each);
            if (std::isspace(letter) != 0) continue;
            if (bases.empty()) throw std::runtime_error{path + " is not FASTA: it does not start with '>'"};
            const std::size_t base = alphabet.find(static_cast<char>(std::toupper(letter)));
            bases.push_back(base != std::string_view::npos ? static_cast<std::uint8_t>(base) : gap);
        }
    }
    if (!file.eof()) throw std::runtime_error{"cannot read " + path};
    return bases;
}

/// Every k-mer as a number. Packing them and dropping those with a gap fuse into one kernel.
kiln::gpu_array<std::uint64_t> kmers_of(const kiln::gpu_array<std::uint8_t>& bases, int k) {
    const std::int64_t count = std::max<std::int64_t>(bases.shape()[0] - k + 1, 0);
    if (count == 0) return kiln::empty<std::uint64_t>(0);
    const auto base = [&](int offset) { return bases(kiln::slice{offset, offset + count}); };
    kiln::expression<std::uint64_t> packed = astype<std::uint64_t>(base(0));
    kiln::expression<std::uint8_t> seen = base(0);
    for (int offset = 1; offset < k; ++offset) {
        packed = packed * 4 + base(offset);
        seen = seen | base(offset);
    }
    return extract(seen < gap, packed);
}

std::string spelled(std::uint64_t kmer, int k) {
    std::string letters;
    for (int shift = 2 * k - 2; shift >= 0; shift -= 2) letters += alphabet[kmer >> shift & 3];
    return letters;
}

}  // namespace

int main(int count, char** arguments) {
    if (count < 3 || count > 4) {
        std::cerr << "usage: kmers SEQUENCES.fasta K [HOW_MANY]\n";
        return 2;
    }
    try {
        const int k = number_from(arguments[2], longest);
        const auto wanted = static_cast<std::size_t>(count == 4 ? number_from(arguments[3], 1'000'000) : 10);
        const auto [kmers, counts] = unique(kmers_of(kiln::to_gpu(read_fasta(arguments[1])), k), kiln::return_counts);
        const auto [highest, places] = top_k(counts, std::min(wanted, counts.size()));

        const std::vector winners = take(kmers, places).to_host();
        const std::vector times = highest.to_host();
        for (std::size_t i = 0; i < winners.size(); ++i)
            std::cout << spelled(winners[i], k) << '\t' << times[i] << '\n';
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
