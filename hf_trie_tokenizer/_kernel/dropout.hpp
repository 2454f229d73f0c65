// Implements MaxMatch-Dropout (arXiv 2209.04126): greedy matching in which each matching key is
// skipped at random, so that a shorter one is taken.
#pragma once

#include "poller.hpp"
#include "trie.hpp"
#include "utf8.hpp"

namespace hf_trie {

class Dropout {
 public:
  // Each matching key is dropped with probability `threshold / 2^32`.
  Dropout(uint64_t threshold, uint64_t seed) : threshold_(threshold), state_(seed) {}

  // Writes the ids of `text` to `out`, which has room for one id for each byte, and returns their
  // end. A key that ends within the first character is never dropped. With `marks_words`, the space
  // that WordPiece puts before a word does not count as that character.
  Id* match(const Trie& trie, std::string_view text, bool marks_words, Poller& poller, Id* out) {
    const node::Bits* const nodes = trie.nodes();
    for (size_t at = 0; at < text.size(); at += trie.length(*out++)) {
      const size_t first = at + (marks_words && text[at] == ' ');
      const size_t protected_end = first + char_at(text, first).size;
      uint32_t slot = byte_at(text, at);
      *out = node::id(node::match(nodes[slot]));
      size_t end = at + 1;
      while (end < text.size() && node::descend(nodes, slot, byte_at(text, end++))) {
        const uint32_t found = node::match(nodes[slot]);
        if (node::overshoot(found) == 0 && (end <= protected_end || !drops()))
          *out = node::id(found);
      }
      poller.count_work(end - at);
    }
    return out;
  }

 private:
  // Draws whether to drop one key. The generator is SplitMix64, which the Python reference
  // reproduces exactly.
  bool drops() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15u;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
    return (bits ^ bits >> 31) >> 32 < threshold_;
  }

  uint64_t threshold_, state_;
};

}  // namespace hf_trie
