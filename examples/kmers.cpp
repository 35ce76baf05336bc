// Prints the most frequent k-mers of a FASTA file, each with its count: kmers SEQUENCES.fasta K [HOW_MANY]
// Case is ignored, and U counts as T. No k-mer spans two records, or an unknown base such as N. Of equally frequent
// ones, the first in the alphabet comes first.

#include <kiln/kiln.hpp>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace {

constexpr std::string_view dna = "ACGT", rna = "ACGU";
constexpr std::string_view unknown = "NRYSWKMBDHVX-.*";
constexpr std::uint8_t gap = 4;
constexpr int longest = 32;  // at two bits for each base

int number_from(std::string_view word, int most) {
    int value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc{} || end != word.data() + word.size() || value < 1 || value > most)
        throw std::runtime_error{"'" + std::string{word} + "' is not a number from 1 to " + std::to_string(most)};
    return value;
}

/// The contents of a file that starts as FASTA does.
std::string fasta_text(const std::string& path) {
    std::ifstream file{path, std::ios::binary};
    if (!file) throw std::runtime_error{"cannot read " + path};
    std::string text{std::istreambuf_iterator{file}, {}};
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";  // joined files may each have one
    for (std::size_t at = 0; (at = text.find(byte_order_mark, at)) != std::string::npos;) text.replace(at, 3, "   ");

    const std::size_t first = text.find_first_not_of(" \t\r\n");
    if (first == std::string::npos) throw std::runtime_error{path + " is empty"};
    if (text[first] == '@') throw std::runtime_error{path + " is FASTQ, not FASTA: convert it, as with seqtk seq -A"};
    if (text[first] == '\x1f') throw std::runtime_error{path + " is compressed with gzip: unpack it first"};
    if (text.find('\0') != std::string::npos)
        throw std::runtime_error{path + " is binary or UTF-16: save it as plain text"};
    return text;
}

struct sequences {
    std::vector<std::uint8_t> bases;  // places in the alphabet, with a gap for an unknown base and before each record
    std::string_view alphabet = dna;
};

/// Lines end in LF, CR or both. A header may start within a line, as when files are joined and one has no last line
/// end.
sequences read_fasta(const std::string& path) {
    sequences found;
    bool is_remark = false;
    long line = 1;
    char previous = 0;
    for (const char each : fasta_text(path)) {
        if (std::exchange(previous, each) == '\r' && each == '\n') continue;
        if (each == '\r' || each == '\n') {
            is_remark = false;
            ++line;
        }
        if (is_remark || std::isspace(static_cast<unsigned char>(each)) != 0) continue;
        if (each == '>') found.bases.push_back(gap);
        is_remark = each == '>' || each == ';';
        if (is_remark) continue;
        if (found.bases.empty()) throw std::runtime_error{path + " is not FASTA: it does not start with '>'"};

        const auto letter = static_cast<char>(std::toupper(static_cast<unsigned char>(each)));
        if (letter == 'U') found.alphabet = rna;
        const std::size_t base = (letter == 'U' ? rna : dna).find(letter);
        if (base == std::string_view::npos && unknown.find(letter) == std::string_view::npos)
            throw std::runtime_error{path + ", line " + std::to_string(line) + ": '" + each +
                                     "' is no base of DNA or RNA"};
        found.bases.push_back(base != std::string_view::npos ? static_cast<std::uint8_t>(base) : gap);
    }
    return found;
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

std::string spelled(std::uint64_t kmer, int k, std::string_view alphabet) {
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
        const auto [bases, alphabet] = read_fasta(arguments[1]);
        const auto [kmers, counts] = unique(kmers_of(kiln::to_gpu(bases), k), kiln::return_counts);
        if (kmers.size() == 0) std::cerr << "no record has " << k << " known bases in a row\n";
        const auto [highest, places] = top_k(counts, std::min(wanted, counts.size()));

        const std::vector winners = take(kmers, places).to_host();
        const std::vector times = highest.to_host();
        for (std::size_t i = 0; i < winners.size(); ++i)
            std::cout << spelled(winners[i], k, alphabet) << '\t' << times[i] << '\n';
        return 0;
    } catch (const std::exception& error) {
        std::cerr << error.what() << '\n';
        return 1;
    }
}
