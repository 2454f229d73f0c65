// The whole way from text to ids, for one part of a text. `core/reference/` is its specification.
#pragma once

#include "added_tokens.hpp"
#include "dropout.hpp"
#include "normalizer.hpp"
#include "text.hpp"
#include "watch.hpp"
#include "wordpiece.hpp"

namespace hf_trie {

struct Tokens {
  Buffer<Id> ids;
  Buffer<Span> spans;  // Empty unless offsets are wanted.
};

// One for each thread of a call.
struct Scratch {
  TracedBuffer utf8, marked;
  Normalizer::Scratch normalized;
  std::vector<AddedTokens::Found> raw_found, normalized_found;
  std::optional<Dropout> dropout;
  Watch watch;
};

struct Encoder {
  // Some units of a text, and whether they are its very start and its very end.
  struct Part {
    size_t begin, end;
    bool starts_text, ends_text;
  };

  std::shared_ptr<const Trie> trie;
  std::shared_ptr<const WordPiece> wordpiece;  // May be null.
  AddedTokens raw_tokens, normalized_tokens;
  Normalizer normalizer;
  bool prefix_space;
  std::optional<Id> unknown;

  void encode(const Text& text, Part part, Recognize recognize, bool offsets, Scratch& scratch,
              Tokens& out) const;

  // The first place in [from, to) where the text can be cut without changing an id, or else `to`.
  // With `between_tokens` the caller knows that no token spans the place.
  size_t next_cut(const Text& text, size_t from, size_t to, Scratch& scratch,
                  bool between_tokens = false) const;

 private:
  void encode_ordinary(Traced text, bool starts_text, Scratch& scratch, Tokens& out) const;
  size_t merge_unmatched(std::string_view text, Id* ids, Span* spans, size_t count) const;
  bool can_cut(std::string_view text, size_t at, Scratch& scratch, bool between_tokens) const;
};

}  // namespace hf_trie
