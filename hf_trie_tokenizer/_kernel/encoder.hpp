// Combines the stages from text to ids: added tokens, normalization and matching.
// `core/reference/encoder.py` is the specification.
#pragma once

#include "added_tokens.hpp"
#include "matcher.hpp"
#include "normalizer.hpp"
#include "text.hpp"

namespace hf_trie {

// Holds the buffers that one thread reuses from part to part.
struct Scratch {
  TracedBuffer utf8;
  Normalizer::Scratch normalized;
  std::vector<AddedTokens::Found> raw_found, normalized_found;
  Queue queue;
  Poller poller;
};

// An encoder is never changed once it is built, so threads can share it.
struct Encoder {
  // A part is the range [begin, end) of a text's code units. The flags say whether it is at the
  // start and at the end of the whole text.
  struct Part {
    size_t begin, end;
    bool starts_text, ends_text;
  };

  Matcher matcher;
  // `raw_tokens` are searched for before normalization, and `normalized_tokens` after it.
  AddedTokens raw_tokens, normalized_tokens;
  Normalizer normalizer;
  bool prefix_space;
  // Whether a cut is safe is decided from this many code units on each side of it.
  size_t cut_context;

  // Runs every stage before matching on one part, and appends its added tokens and normalized
  // segments to `scratch.queue`. A later `matcher.flush` turns the queue into tokens.
  void enqueue(const Text& text, Part part, Recognize recognize, bool offsets,
               Scratch& scratch) const;

  // Returns the first safe cut that it can prove in [from, to), or else `to`. A cut is safe if
  // encoding the two sides separately gives the same ids as encoding the whole. No cut is reported
  // within `cut_context` code units of either end of the text.
  //
  // With `between_tokens`, the caller guarantees that no token spans the cut, so the pieces are not
  // consulted.
  size_t next_cut(const Text& text, size_t from, size_t to, Scratch& scratch,
                  bool between_tokens = false) const;

 private:
  bool can_cut(std::string_view text, size_t at, Scratch& scratch, bool between_tokens) const;
};

}  // namespace hf_trie
