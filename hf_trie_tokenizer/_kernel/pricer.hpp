// What each candidate is worth under greedy matching: see `core/reference/pricer.py`.
#pragma once

#include "substrings.hpp"
#include "trie.hpp"

namespace hf_trie {

class Pricer {
 public:
  struct Candidate {
    uint32_t parent;  // The longest candidate that it starts with, which has a lower number.
    uint8_t size;
  };

  // `fixed` holds the pieces that stay. `costs` and `longest` have a value for each byte of the
  // units, whose weights are not read. Candidate 0 is the empty string.
  Pricer(const Trie& fixed, const Units& units, const uint8_t* costs, const uint32_t* longest,
         std::vector<Candidate> candidates, bool whole_words, Watch& watch);

  size_t size() const { return candidates_.size(); }
  size_t unit_count() const { return bounds_.size() - 1; }

  // The value of each candidate in the units from `first` to `last`, or else its uses there.
  Buffer<int64_t> price(const uint8_t* is_chosen, const int64_t* weights, size_t first, size_t last,
                        bool counts_uses, Watch& watch) const;

 private:
  struct Place {
    uint32_t longest;     // Among the candidates.
    uint16_t fixed_size;  // That of the longest fixed piece that starts here, and at least 1.
    uint8_t cost;
  };

  Buffer<Place> places_;
  std::vector<uint32_t> bounds_;
  std::vector<Candidate> candidates_;
  bool whole_words_;
};

}  // namespace hf_trie
