// Finds the most frequent substrings of a corpus, which are the trainer's candidates for pieces.
// `core/reference/substrings.py` is the specification.
#pragma once

#include "buffer.hpp"
#include "poller.hpp"

namespace hf_trie {

// Holds the distinct units of a corpus, end to end. A unit is a run of text that no piece may cross
// the ends of, such as a word. Here the last byte of each unit is `kBarrier`.
struct Units {
  std::string_view text;
  // Unit i runs from `bounds[i]` to `bounds[i + 1]`.
  const int64_t* bounds;
  const int64_t* weights;
  size_t count;
};

// Holds a trie of strings, with its nodes in lexicographic order. Node 0 is the empty string.
struct Substrings {
  enum Column { kParent, kStart, kSize, kLastCode, kWeight, kIsShared, kColumns };
  static constexpr size_t kMaxBytes = 128;

  // This table has a row for each node, and is stored column by column.
  Buffer<int64_t> columns;
  // For each byte of the text, this holds the node of the longest string that starts there.
  Buffer<uint32_t> longest;
};

// Returns the `max_count` heaviest strings of at most `max_characters` whole characters. A string's
// weight is the sum of the unit's weight over its occurrences. A string of several characters must
// be shared, which means that it occurs in two documents. `documents` has a document number for
// each unit, and `can_start` says for each byte whether a string may start there.
Substrings find_substrings(const Units& units, const int64_t* documents, const uint8_t* can_start,
                           size_t max_count, size_t max_characters, Poller& poller);

}  // namespace hf_trie
