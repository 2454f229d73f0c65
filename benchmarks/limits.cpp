// Measures the matcher alone, and the memory loads that any matcher on the same trie must make.
// `limits.py` compiles and runs this program.
//
// The arguments are a file of keys, each after its 16-bit little-endian size, and a file of text.
// The output is the cycles per byte of matching, of the loads alone, and of those loads if all hit
// the first-level cache, followed by the clock rate in GHz.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <sstream>

#include "lanes.hpp"

using namespace hf_trie;

namespace {

constexpr size_t kPartBytes = 32768;

std::string read(const char* path) {
  std::stringstream all;
  all << std::ifstream(path, std::ios::binary).rdbuf();
  return all.str();
}

template <class Work>
double seconds(Work work) {
  const auto began = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

// Estimates the length of a cycle from a chain of dependent multiplications, which take three
// cycles each. Virtual machines seldom expose the CPU's own cycle counter.
double seconds_per_cycle() {
  constexpr int kProducts = 1 << 23;
  const double took = seconds([] {
    uint64_t product = 3;
    for (int i = 0; i < kProducts; ++i) {
      product *= product;
      asm volatile("" : "+r"(product));
    }
  });
  return took / (3.0 * kProducts);
}

// Returns the table indexes that any matcher on this trie must load: an edge for each byte, and an
// id for each token.
std::vector<uint32_t> needed_loads(const Trie& trie, std::string_view text, const Id* ids) {
  std::vector<uint32_t> indexes;
  for (size_t at = 0; at < text.size(); ++ids) {
    uint32_t base = 0;
    for (const size_t end = at + trie.length(*ids); at < end; ++at) {
      indexes.push_back(base ^ static_cast<uint8_t>(text[at]));
      base = node::base(trie.nodes()[indexes.back()]);
    }
    indexes.push_back(indexes.back() + static_cast<uint32_t>(trie.size()));
  }
  return indexes;
}

}  // namespace

int main(int, char** paths) {
  const std::string packed = read(paths[1]), text = read(paths[2]);
  std::vector<std::string_view> keys;
  for (size_t at = 0; at < packed.size(); at += 2 + keys.back().size()) {
    const auto low = static_cast<uint8_t>(packed[at]), high = static_cast<uint8_t>(packed[at + 1]);
    const size_t size = size_t{high} << 8 | low;
    keys.push_back(std::string_view(packed).substr(at + 2, size));
  }
  const LanedTrie trie(keys);
  std::vector<Id> ids(text.size());
  trie.match(text, ids.data());
  const std::vector<uint32_t> indexes = needed_loads(trie, text, ids.data()),
                              table(2 * trie.size(), 1);
  // With every address known in advance, the loads overlap as far as the CPU lets them.
  const auto load_all = [&](uint32_t mask) {
#pragma GCC unroll 8
    for (const uint32_t index : indexes) asm volatile("" : : "r"(table[index & mask]));
  };
  // As in the kernel, each part is copied first, so it is in the cache when the lanes read it.
  const auto match_in_parts = [&] {
    std::string part;
    for (size_t at = 0; at < text.size(); at += kPartBytes)
      trie.match(part.assign(text, at, kPartBytes), ids.data());
  };
  double cycle = 1, matching = 1e9, loads = 1e9, hits = 1e9;
  for (int pass = 0; pass < 100; ++pass) {
    cycle = std::min(cycle, seconds_per_cycle());
    matching = std::min(matching, seconds(match_in_parts));
    loads = std::min(loads, seconds([&] { load_all(UINT32_MAX); }));
    hits = std::min(hits, seconds([&] { load_all(0xFF); }));
  }
  const double unit = cycle * static_cast<double>(text.size());
  std::printf("%.1f %.1f %.1f %.1f\n", matching / unit, loads / unit, hits / unit, 1e-9 / cycle);
}
