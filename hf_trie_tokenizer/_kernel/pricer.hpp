// Computes for the trainer how much each candidate piece lowers the cost of a corpus under greedy
// matching. `core/reference/pricer.py` is the specification.
#pragma once

#include "substrings.hpp"
#include "trie.hpp"

namespace hf_trie {

class Pricer {
 public:
  struct Candidate {
    // The parent is the longest candidate that is a proper prefix of this one. Its index is lower.
    uint32_t parent;
    uint8_t size;
  };

  // `fixed` holds the pieces that are in the vocabulary whatever is chosen. For each byte of the
  // units, `costs` has the cost of a token that starts there, and `longest` has the longest
  // candidate that starts there. Candidate 0 is the empty string. With `whole_words`, a candidate
  // earns nothing where it ends at an offset that costs more than 1. The weights in `units` are not
  // read.
  Pricer(const Trie& fixed, const Units& units, const uint8_t* costs, const uint32_t* longest,
         std::vector<Candidate> candidates, bool whole_words, Poller& poller);

  size_t size() const { return candidates_.size(); }
  size_t unit_count() const { return bounds_.size() - 1; }

  // Returns the value of each candidate in the units [first, last), if the vocabulary consists of
  // the fixed pieces and the candidates in `is_chosen`. With `counts_uses`, it returns how often
  // each candidate is matched instead. Each unit counts by its entry in `weights`.
  Buffer<int64_t> price(const uint8_t* is_chosen, const int64_t* weights, size_t first, size_t last,
                        bool counts_uses, Poller& poller) const;

 private:
  struct ByteInfo {
    // This is the index of the longest candidate that starts at the byte.
    uint32_t longest;
    // This is the size of the longest fixed piece that starts at the byte, and at least 1.
    uint16_t fixed_size;
    uint8_t cost;
  };

  Buffer<ByteInfo> byte_infos_;
  std::vector<uint32_t> bounds_;
  std::vector<Candidate> candidates_;
  bool whole_words_;
};

}  // namespace hf_trie
