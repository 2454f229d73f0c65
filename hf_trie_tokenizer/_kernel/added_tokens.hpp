// Finds the added tokens in a text, by the rules of Hugging Face's Rust backend.
#pragma once

#include <bitset>
#include <memory>
#include <optional>
#include <string>

#include "char_classes.hpp"
#include "trie.hpp"

namespace hf_trie {

// The values of `Recognize` in Python: which added tokens a call cuts out.
enum class Recognize { kNone, kOrdinary, kAll };

struct AddedToken {
  std::string text;
  Id id;
  bool special, single_word, lstrip, rstrip;
};

class AddedTokens {
 public:
  struct Found {
    Id id;
    size_t begin, end;
  };

  // `classes` may be null if no token has a flag.
  AddedTokens(std::vector<AddedToken> tokens, std::shared_ptr<const CharClasses> classes);

  // Replaces `found` with the leftmost-longest matches, each with the whitespace that it strips.
  void find(std::string_view text, Recognize recognize, std::vector<Found>& found) const;

  // Whether `find` gives the same on both sides of a cut between these texts, whatever is around.
  // With `between_tokens` the caller knows that no token which `find` gives spans the cut.
  bool can_cut(std::string_view left, std::string_view right, bool between_tokens) const;

  // Whether a token can end or start between these two bytes.
  bool has_edge(uint8_t left, uint8_t right) const {
    return last_bytes_[left] || first_bytes_[right];
  }

 private:
  size_t filter_index(uint64_t head) const;
  size_t next_candidate(std::string_view text, size_t from) const;
  void accept(const AddedToken& token, std::string_view text, size_t end,
              std::vector<Found>& found) const;

  std::vector<AddedToken> tokens_;
  std::shared_ptr<const CharClasses> classes_;
  std::optional<Trie> trie_;
  bool has_ordinary_ = false, has_special_ = false;
  std::bitset<256> first_bytes_, last_bytes_, flagged_first_, flagged_last_;

  // Most places in a text are ruled out by the one byte that all tokens start with, or else by a
  // hash of as many bytes as the shortest token has.
  std::optional<char> shared_first_;
  uint64_t head_mask_ = 0;
  std::vector<uint64_t> filter_;
};

}  // namespace hf_trie
