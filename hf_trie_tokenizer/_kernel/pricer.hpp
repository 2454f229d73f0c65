// What each piece is worth, in tokens, under greedy matching: see `core/reference/pricer.py`.
#pragma once

#include <memory>

#include "buffer.hpp"
#include "lanes.hpp"

namespace hf_trie {

class Pricer {
 public:
  // `trie` holds `pieces`, and those include every byte.
  Pricer(std::shared_ptr<const LanedTrie> trie, const std::vector<std::string_view>& pieces,
         const std::vector<std::string_view>& candidates, uint8_t word_cut_cost);

  size_t size() const { return pieces_.size() + candidate_count_; }

  // For the pieces and then the candidates: the tokens saved in all, and in the best document.
  Buffer<int64_t> price(const std::vector<std::string_view>& texts, const int64_t* documents) const;

 private:
  struct Piece {
    node::Bits among_candidates;  // Where its bytes lead in `candidates_`; 0 if nowhere.
    uint32_t size;
    uint32_t next_longest;  // The size of what would match in its place.
  };

  std::shared_ptr<const LanedTrie> trie_;
  Trie candidates_;
  size_t candidate_count_;
  uint8_t word_cut_cost_;
  std::vector<Piece> pieces_;
};

}  // namespace hf_trie
