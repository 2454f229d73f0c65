// From normalized, ordinary text to tokens.
//
// Lanes need a long text to run well. So stretches of text wait in a queue, with the trie's
// separator after each, and are matched as one. Short texts then cost as little as long ones.
#pragma once

#include <optional>

#include "dropout.hpp"
#include "lanes.hpp"
#include "wordpiece.hpp"

namespace hf_trie {

struct Tokens {
  Buffer<Id> ids;
  Buffer<Span> spans;  // Empty unless offsets are wanted.
};

struct Queue {
  enum class Kind { kStretch, kAddedToken, kEndOfText };
  struct Item {
    Kind kind;
    Id id = 0;       // Of an added token.
    Span span = {};  // An added token's in the caller's text, or a stretch's in `text`.
  };

  TracedBuffer text;
  std::vector<Item> items;
  std::optional<Dropout> dropout;

  size_t size() const { return text.bytes.size() + items.size(); }
};

struct Matcher {
  std::shared_ptr<const LanedTrie> trie;
  std::shared_ptr<const WordPiece> wordpiece;  // May be null.
  std::optional<Id> unknown;

  void add_stretch(const Traced& text, bool prefix_space, Queue& queue, Watch& watch) const;

  // Empties the queue into `out`. `on_end` is called at the end of each text, and may shorten it.
  void flush(Queue& queue, Watch& watch, Tokens& out, const std::function<void()>& on_end) const;

  // Whether no token spans a cut between these texts. With `between_tokens` the caller knows that
  // no piece does, but a word still could.
  bool can_cut(std::string_view left, std::string_view right, bool between_tokens) const;

 private:
  bool can_join(const Queue& queue) const;
  Id* match(std::string_view text, Queue& queue, Watch& watch, Id* out) const;
  void settle(const Traced& text, Id* ids, size_t count, Tokens& out) const;
  size_t merge_unmatched(std::string_view text, Id* ids, Span* spans, size_t count) const;
};

}  // namespace hf_trie
