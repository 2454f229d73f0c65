#include "matcher.hpp"

namespace hf_trie {

void Matcher::add_stretch(const Traced& text, bool prefix_space, Queue& queue, Watch& watch) const {
  const auto begin = static_cast<int64_t>(queue.text.bytes.size());
  if (wordpiece) {
    wordpiece->mark_words(text, queue.text);
  } else {
    const int64_t start = text.origin(0, 1).begin;
    if (prefix_space) queue.text.write(" ", {start, start});
    queue.text.bytes.room_for(text.size() + 1);
    for (size_t at = 0; at < text.size(); at += Watch::kInterval) {
      if (at > 0) watch.passed(Watch::kInterval);
      queue.text.copy(text.slice(at, std::min(text.size(), at + Watch::kInterval)));
    }
  }
  queue.items.push_back(
      {Queue::Kind::kStretch, 0, {begin, static_cast<int64_t>(queue.text.bytes.size())}});
  const char separator = trie->separator().value_or(0);
  queue.text.write({&separator, 1}, {});
}

// Not if the separator occurs in a stretch too, which takes bytes that are not UTF-8.
bool Matcher::can_join(const Queue& queue) const {
  if (!trie->separator() || queue.dropout) return false;
  const std::string_view text = queue.text.view().bytes;
  return std::all_of(queue.items.begin(), queue.items.end(), [&](const Queue::Item& item) {
    return item.kind != Queue::Kind::kStretch ||
           text.find(*trie->separator(), static_cast<size_t>(item.span.begin)) ==
               static_cast<size_t>(item.span.end);
  });
}

void Matcher::flush(Queue& queue, Watch& watch, Tokens& out,
                    const std::function<void()>& on_end) const {
  const Traced text = queue.text.view();
  // The ids are matched a little ahead of their place, which leaves room for the added tokens.
  Id* next = out.ids.room_for(queue.size() + kFindSlack) + queue.items.size();
  const bool is_joined = can_join(queue);
  if (is_joined) match(text.bytes, queue, watch, next);
  for (const auto& [kind, id, span] : queue.items) {
    if (kind == Queue::Kind::kStretch) {
      const Traced stretch =
          text.slice(static_cast<size_t>(span.begin), static_cast<size_t>(span.end));
      const Id* const end = is_joined ? find_first(next, trie->separator_id())
                                      : match(stretch.bytes, queue, watch, next);
      const auto count = static_cast<size_t>(end - next);
      std::memmove(out.ids.end(), next, count * sizeof(Id));
      settle(stretch, out.ids.end(), count, out);
      next += count + 1;
    } else if (kind == Queue::Kind::kAddedToken) {
      out.ids.push(id);
      if (queue.text.tracing) out.spans.push(span);
    } else {
      on_end();
    }
  }
  watch.passed(queue.items.size());
  queue.items.clear();
  queue.text.restart({});
}

// Text with no safe cut can be of any length, so it is matched in slices, with polls between.
Id* Matcher::match(std::string_view text, Queue& queue, Watch& watch, Id* out) const {
  if (queue.dropout) return queue.dropout->match(*trie, text, wordpiece != nullptr, watch, out);
  while (text.size() > Watch::kInterval) {
    size_t settled = Watch::kInterval;
    out = trie->match(text.substr(0, settled), out);
    // A token that starts this near the end might have been longer.
    while (settled > Watch::kInterval - node::kMaxKeyBytes) settled -= trie->length(*--out);
    text.remove_prefix(settled);
    watch.passed(Watch::kInterval);
  }
  return trie->match(text, out);
}

// Turns the matches of a stretch, which lie just past the end of `out`, into its tokens.
void Matcher::settle(const Traced& text, Id* ids, size_t count, Tokens& out) const {
  Span* const spans = text.origins ? out.spans.room_for(count) : nullptr;
  for (size_t i = 0, at = 0; spans && i < count; at += trie->length(ids[i++])) {
    spans[i] = text.origin(at, at + trie->length(ids[i]));
  }
  if (wordpiece) {
    count = wordpiece->settle_words(text.bytes, ids, spans, count, unknown.value());
  } else if (unknown && any_from(trie->unmatched(), ids, count)) {
    count = merge_unmatched(text.bytes, ids, spans, count);
  }
  out.ids.end_at(ids + count);
  if (spans) out.spans.end_at(spans + count);
}

// One unknown token for each character, or invalid byte, in a run of unmatched bytes.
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
