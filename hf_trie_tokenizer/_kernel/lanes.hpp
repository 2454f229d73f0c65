// Declares the fast greedy matcher, which works at several offsets of a text at once.
#pragma once

#include <string_view>

#include "trie.hpp"
#include "vector_lanes.hpp"

namespace hf_trie {

// Extends the trie of a vocabulary with the tables that the vector lanes need.
class LanedTrie : public Trie {
 public:
  explicit LanedTrie(const std::vector<std::string_view>& keys)
      : Trie(keys), vector_lanes_(*this) {}

  // Writes the greedy ids of `text` to `out`, which has room for one id for each byte, and returns
  // their end. The ids are exactly those that `Trie::scan` gives.
  Id* match(std::string_view text, Id* out) const;

 private:
  VectorLanes vector_lanes_;
};

}  // namespace hf_trie
