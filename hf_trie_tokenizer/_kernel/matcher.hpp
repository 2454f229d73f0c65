// Turns segments into tokens. A segment is normalized text that lies between added tokens.
//
// Lanes are fast only on a long text. So segments wait in a queue, each followed by the trie's
// separator byte, and are matched as one text. Short texts then cost as little for each byte as
// long ones.
#pragma once

#include <optional>

#include "dropout.hpp"
#include "lanes.hpp"
#include "wordpiece.hpp"

namespace hf_trie {

struct Tokens {
  Buffer<Id> ids;
  // This holds the offsets of each token, and is empty unless offsets are wanted.
  Buffer<Span> spans;
};

// Holds the segments, added tokens and ends of texts that wait for `Matcher::flush`, in order.
struct Queue {
  enum class Kind { kSegment, kAddedToken, kEndOfText };
  struct Item {
    Kind kind;
    // Only an added token has an id.
    Id id = 0;
    // An added token's span is in the caller's text, and a segment's is in `Queue::text`.
    Span span = {};
  };

  TracedBuffer text;
  std::vector<Item> items;
  std::optional<Dropout> dropout;

  // Returns an upper bound on the number of ids that the queue can produce.
  size_t size() const { return text.bytes.size() + items.size(); }
};

struct Matcher {
  std::shared_ptr<const LanedTrie> trie;
  // This is null unless the tokenizer is in WordPiece mode.
  std::shared_ptr<const WordPiece> wordpiece;
  // This is the id of the unknown token. It is absent with byte fallback, where every byte matches.
  std::optional<Id> unknown;

  // Appends a non-empty segment to the queue. In WordPiece mode each word gets a leading space, and
  // otherwise the segment gets one if `prefix_space` is set.
  void add_segment(const Traced& text, bool prefix_space, Queue& queue, Poller& poller) const;

  // Matches everything in the queue, appends the tokens to `out`, and empties the queue. `on_end`
  // is called for each `kEndOfText` item. It may truncate `out`, but must not grow it.
  void flush(Queue& queue, Poller& poller, Tokens& out, const std::function<void()>& on_end) const;

  // Returns true only if no token can span a cut between the normalized texts `left` and `right`.
  // With `between_tokens`, the caller guarantees that no piece spans it, but a WordPiece word still
  // could.
  bool can_cut(std::string_view left, std::string_view right, bool between_tokens) const;

 private:
  bool can_join(const Queue& queue) const;
  Id* match(std::string_view text, Queue& queue, Poller& poller, Id* out) const;
  void finish_segment(const Traced& text, Id* ids, size_t count, Tokens& out) const;
  size_t merge_unmatched(std::string_view text, Id* ids, Span* spans, size_t count) const;
};

}  // namespace hf_trie
