// Runs the lanes that `lanes.cpp` describes, 32 at once with AVX2. They need fewer instructions for
// each byte than scalar lanes, and 32 cache misses can overlap, which matters most with a large
// vocabulary.
#pragma once

#include <array>

#include "buffer.hpp"
#include "trie.hpp"

namespace hf_trie {

// A guess is the result of one lane: the greedy tokens of the text [begin, end), on the assumption
// that a token starts at `begin`. [first, last) holds the slot in which each token ended.
struct Guess {
  const uint8_t *begin, *end;
  const uint32_t *first, *last;
};

class VectorLanes {
 public:
  static constexpr size_t kLanes = 32, kMaxStride = 1024, kMaxSteps = kMaxStride * 3 / 2;
  using Trails = uint32_t[kLanes][kMaxSteps + 8];

  explicit VectorLanes(const Trie& trie);

  // Returns false if AVX2 is missing or turned off, or if the trie has over eight million slots.
  bool can_run() const;
  // Runs the lanes, of which lane i starts at the offset `i * stride`, and returns their guesses,
  // which point into `trails`. No lane reads past the end of the text.
  std::array<Guess, kLanes> guess(const Trie& trie, std::string_view text, size_t stride,
                                  Trails& trails) const;
  // Returns the id of the token that ended in a slot of a guess. These slots differ from the
  // trie's.
  Id id_in(uint32_t slot) const { return node::id(matches_[slot]); }

 private:
  // These arrays hold a copy of the trie. A step reads only `edges_`, so the data that it needs in
  // the cache is half the size of the nodes.
  Buffer<uint32_t> edges_, matches_;
};

}  // namespace hf_trie
