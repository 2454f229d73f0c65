// Finds the added tokens in a text, by the rules of Hugging Face's Rust backend.
#pragma once

#include <bitset>
#include <memory>
#include <optional>
#include <string>

#include "char_classes.hpp"
#include "trie.hpp"

namespace hf_trie {

// Selects the added tokens that a call matches: none, those that are not special, or all. The
// values are those of `Recognize` in Python.
enum class Recognize { kNone, kOrdinary, kAll };

// An added token is matched as a whole, before the text around it is matched against the pieces.
struct AddedToken {
  std::string text;
  Id id;
  // A `single_word` token does not match beside a word character. A token with `lstrip` or `rstrip`
  // also takes the whitespace on its left or right. These three are called its flags.
  bool special, single_word, lstrip, rstrip;
};

class AddedTokens {
 public:
  // A match has the token's id and its byte range, which includes any stripped whitespace.
  struct Found {
    Id id;
    size_t begin, end;
  };

  // `classes` may be null if no token has a flag.
  AddedTokens(std::vector<AddedToken> tokens, std::shared_ptr<const CharClasses> classes);

  // Replaces the contents of `found` with the leftmost-longest matches in `text`, in order.
  void find(std::string_view text, Recognize recognize, std::vector<Found>& found) const;

  // Returns true only if cutting between `left` and `right` cannot change what `find` reports,
  // whatever text surrounds them. Neither may be empty. With `between_tokens`, the caller
  // guarantees that no reported match spans the cut.
  bool can_cut(std::string_view left, std::string_view right, bool between_tokens) const;

  // Returns whether some token ends with the byte `left`, or starts with the byte `right`.
  bool has_edge(uint8_t left, uint8_t right) const {
    return last_bytes_[left] || first_bytes_[right];
  }

 private:
  size_t filter_index(uint64_t prefix) const;
  size_t next_candidate(std::string_view text, size_t from) const;
  void accept(const AddedToken& token, std::string_view text, size_t end,
              std::vector<Found>& found) const;

  std::vector<AddedToken> tokens_;
  std::shared_ptr<const CharClasses> classes_;
  std::optional<Trie> trie_;
  bool has_ordinary_ = false, has_special_ = false;
  // These sets hold the first and last bytes of all tokens, and of the tokens that have a flag.
  std::bitset<256> first_bytes_, last_bytes_, flagged_first_, flagged_last_;

  // A prefilter rules out most offsets of a text before the trie is consulted. It is either the
  // byte that all tokens start with, or a bit set indexed by a hash of each token's prefix. The
  // prefix is as long as the shortest token, and at most eight bytes.
  std::optional<char> common_first_byte_;
  uint64_t prefix_mask_ = 0;
  std::vector<uint64_t> filter_;
};

}  // namespace hf_trie
