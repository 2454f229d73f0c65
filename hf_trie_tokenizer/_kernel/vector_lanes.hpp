// The lanes of `lanes.cpp`, 32 at once in AVX2 registers. They take fewer instructions a byte,
// and 32 loads wait for the cache together, which counts most with a large vocabulary.
#pragma once

#include <array>

#include "buffer.hpp"
#include "trie.hpp"

namespace hf_trie {

// The tokens of a stretch of text, if one starts at `begin`, each as the slot that it ended in.
struct Guess {
  const uint8_t *begin, *end;
  const uint32_t *first, *last;
};

class VectorLanes {
 public:
  static constexpr size_t kLanes = 32, kMaxStride = 1024, kMaxSteps = kMaxStride * 3 / 2;
  using Trails = uint32_t[kLanes][kMaxSteps + 8];

  explicit VectorLanes(const Trie& trie);

  // False on other CPUs, and for a trie of over eight million slots.
  bool can_run() const;
  // Lane `i` starts at `i * stride`. None reads past the text.
  std::array<Guess, kLanes> guess(const Trie& trie, std::string_view text, size_t stride,
                                  Trails& trails) const;
  // Its slots are not those of the trie.
  Id id_in(uint32_t slot) const { return node::id(matches_[slot]); }

 private:
  // The trie again, in two halves, of which a step reads only the first.
  Buffer<uint32_t> edges_, matches_;
};

}  // namespace hf_trie
