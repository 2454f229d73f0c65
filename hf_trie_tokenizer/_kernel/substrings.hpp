// The most frequent substrings of weighted units: see `core/reference/substrings.py`.
#pragma once

#include "buffer.hpp"
#include "watch.hpp"

namespace hf_trie {

// Distinct stretches of text, end to end, each with a barrier as its last byte.
struct Units {
  std::string_view text;
  const int64_t* bounds;  // There is one more of these than there are units.
  const int64_t* weights;
  size_t count;
};

// A trie of strings, in alphabetical order. Node 0 is the empty string.
struct Substrings {
  enum Column { kParent, kStart, kSize, kLastCode, kWeight, kIsShared, kColumns };
  static constexpr size_t kMaxBytes = 128;

  Buffer<int64_t> columns;   // All values of one column, and then those of the next.
  Buffer<uint32_t> longest;  // For each byte of the text, the longest string that starts there.
};

// `documents` has a number for each unit, and `can_start` a flag for each byte.
Substrings find_substrings(const Units& units, const int64_t* documents, const uint8_t* can_start,
                           size_t most, size_t max_characters, Watch& watch);

}  // namespace hf_trie
