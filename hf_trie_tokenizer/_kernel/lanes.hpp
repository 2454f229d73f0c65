// Greedy longest-prefix matching at many places of a text at once.
#pragma once

#include <string_view>

#include "trie.hpp"
#include "vector_lanes.hpp"

namespace hf_trie {

// The trie of a vocabulary, with what it takes to match long texts fast.
class LanedTrie : public Trie {
 public:
  explicit LanedTrie(const std::vector<std::string_view>& keys)
      : Trie(keys), vector_lanes_(*this) {}

  // Writes the ids of `text` to `out`, which has room for one a byte, and returns their end.
  Id* match(std::string_view text, Id* out) const;

 private:
  VectorLanes vector_lanes_;
};

}  // namespace hf_trie
