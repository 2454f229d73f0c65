// Implements the queue of segments, and turns the trie's matches into finished tokens.
#include "matcher.hpp"

#include <stdexcept>

namespace hf_trie {

void Matcher::add_segment(const Traced& text, bool prefix_space, Queue& queue,
                          Poller& poller) const {
  const auto begin = static_cast<int64_t>(queue.text.bytes.size());
  if (wordpiece) {
    wordpiece->mark_words(text, queue.text);
  } else {
    const int64_t start = text.origin(0, 1).begin;
    if (prefix_space) queue.text.write(" ", {start, start});
    queue.text.bytes.room_for(text.size() + 1);
    // A segment can be of any length, so it is copied in slices, with a poll between them.
    for (size_t at = 0; at < text.size(); at += Poller::kInterval) {
      if (at > 0) poller.count_work(Poller::kInterval);
      queue.text.copy(text.slice(at, std::min(text.size(), at + Poller::kInterval)));
    }
  }
  queue.items.push_back(
      {Queue::Kind::kSegment, 0, {begin, static_cast<int64_t>(queue.text.bytes.size())}});
  const char separator = trie->separator().value_or(0);
  queue.text.write({&separator, 1}, {});
}

// Returns whether all queued segments can be matched as one text. That needs a separator that
// occurs in no segment, and only invalid UTF-8 can contain it. Dropout also rules it out, because
// it matches each segment separately.
bool Matcher::can_join(const Queue& queue) const {
  if (!trie->separator() || queue.dropout) return false;
  const std::string_view text = queue.text.view().bytes;
  return std::all_of(queue.items.begin(), queue.items.end(), [&](const Queue::Item& item) {
    return item.kind != Queue::Kind::kSegment ||
           text.find(*trie->separator(), static_cast<size_t>(item.span.begin)) ==
               static_cast<size_t>(item.span.end);
  });
}

void Matcher::flush(Queue& queue, Poller& poller, Tokens& out,
                    const std::function<void()>& on_end) const {
  const Traced text = queue.text.view();
  // The trie writes its matches into the spare capacity of `out.ids`, one slot ahead for each item.
  // The loop then moves them down, and the gap leaves room to insert the added tokens. `next`
  // points to the first match that has not been moved.
  Id* next = out.ids.room_for(queue.size() + kFindSlack) + queue.items.size();
  const bool is_joined = can_join(queue);
  if (is_joined) {
    // `find_first` reads past the last separator, so the slack after the matches is initialized.
    std::fill_n(match(text.bytes, queue, poller, next), kFindSlack, Id{0});
  }
  for (const auto& [kind, id, span] : queue.items) {
    if (kind == Queue::Kind::kSegment) {
      const Traced segment =
          text.slice(static_cast<size_t>(span.begin), static_cast<size_t>(span.end));
      const Id* const end = is_joined ? find_first(next, trie->separator_id())
                                      : match(segment.bytes, queue, poller, next);
      const auto count = static_cast<size_t>(end - next);
      std::memmove(out.ids.end(), next, count * sizeof(Id));
      finish_segment(segment, out.ids.end(), count, out);
      next += count + 1;
    } else if (kind == Queue::Kind::kAddedToken) {
      // While the gap lasts, the push can neither overwrite a match nor reallocate the buffer.
      if (out.ids.end() >= next) throw std::logic_error("no room was reserved for an added token");
      out.ids.push(id);
      if (queue.text.tracing) out.spans.push(span);
    } else {
      on_end();
    }
  }
  poller.count_work(queue.items.size());
  queue.items.clear();
  queue.text.restart({});
}

// Writes the matches of `text` to `out`, and returns their end. Text that has no safe cut can be of
// any length, so it is matched in slices, with a poll between them.
Id* Matcher::match(std::string_view text, Queue& queue, Poller& poller, Id* out) const {
  if (queue.dropout) return queue.dropout->match(*trie, text, wordpiece != nullptr, poller, out);
  while (text.size() > Poller::kInterval) {
    size_t consumed = Poller::kInterval;
    out = trie->match(text.substr(0, consumed), out);
    // A token that starts this near the end of the slice might be longer in the whole text, so it
    // is dropped and matched again with the next slice.
    while (consumed > Poller::kInterval - node::kMaxKeyBytes) consumed -= trie->length(*--out);
    text.remove_prefix(consumed);
    poller.count_work(Poller::kInterval);
  }
  return trie->match(text, out);
}

// Appends the tokens of a segment to `out`, given its `count` matches at `ids`, which is the end of
// `out.ids`. It computes their offsets, and replaces unmatched text by the unknown token.
void Matcher::finish_segment(const Traced& text, Id* ids, size_t count, Tokens& out) const {
  Span* const spans = text.origins ? out.spans.room_for(count) : nullptr;
  for (size_t i = 0, at = 0; spans && i < count; at += trie->length(ids[i++])) {
    spans[i] = text.origin(at, at + trie->length(ids[i]));
  }
  if (wordpiece) {
    count = wordpiece->replace_unknown_words(text.bytes, ids, spans, count, unknown.value());
  } else if (unknown && any_at_least(trie->unmatched(), ids, count)) {
    count = merge_unmatched(text.bytes, ids, spans, count);
  }
  out.ids.end_at(ids + count);
  if (spans) out.spans.end_at(spans + count);
}

// Replaces each run of unmatched bytes, in place, by one unknown token for each character or
// invalid byte. Returns the new number of tokens. `spans` may be null.
size_t Matcher::merge_unmatched(std::string_view text, Id* ids, Span* spans, size_t count) const {
  const Id unmatched = trie->unmatched();
  size_t kept = 0;
  for (size_t i = 0, at = 0; i < count; ++kept) {
    size_t tokens = 1, bytes = trie->length(ids[i]);
    if (ids[i] >= unmatched) {
      size_t run = 1;
      while (run < 4 && i + run < count && ids[i + run] >= unmatched) ++run;
      tokens = bytes = char_at(text.substr(at, run), 0).size;
    }
    ids[kept] = ids[i] >= unmatched ? *unknown : ids[i];
    if (spans) spans[kept] = {spans[i].begin, spans[i + tokens - 1].end};
    i += tokens;
    at += bytes;
  }
  return kept;
}

bool Matcher::can_cut(std::string_view left, std::string_view right, bool between_tokens) const {
  if (wordpiece)
    return wordpiece->separates(char_before(left, left.size()).code, char_at(right, 0).code);
  return between_tokens || !trie->joins(byte_at(left, left.size() - 1), byte_at(right, 0));
}

}  // namespace hf_trie
