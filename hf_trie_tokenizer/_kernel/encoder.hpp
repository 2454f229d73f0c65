// The whole way from text to ids, for one part of a text. `core/reference/` is its specification.
#pragma once

#include "added_tokens.hpp"
#include "matcher.hpp"
#include "normalizer.hpp"
#include "text.hpp"

namespace hf_trie {

// One for each thread of a call.
struct Scratch {
  TracedBuffer utf8;
  Normalizer::Scratch normalized;
  std::vector<AddedTokens::Found> raw_found, normalized_found;
  Queue queue;
  Watch watch;
};

struct Encoder {
  // Some units of a text, and whether they are its very start and its very end.
  struct Part {
    size_t begin, end;
    bool starts_text, ends_text;
  };

  Matcher matcher;
  AddedTokens raw_tokens, normalized_tokens;
  Normalizer normalizer;
  bool prefix_space;

  // Does all that comes before matching. `matcher.flush` then gives the tokens.
  void enqueue(const Text& text, Part part, Recognize recognize, bool offsets,
               Scratch& scratch) const;

  // The first place in [from, to) where the text can be cut without changing an id, or else `to`.
  // With `between_tokens` the caller knows that no token spans the place.
  size_t next_cut(const Text& text, size_t from, size_t to, Scratch& scratch,
                  bool between_tokens = false) const;

 private:
  bool can_cut(std::string_view text, size_t at, Scratch& scratch, bool between_tokens) const;
};

}  // namespace hf_trie
