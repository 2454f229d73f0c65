// Implements the stages before matching, and the test for a safe cut.
#include "encoder.hpp"

namespace hf_trie {
namespace {

// Goes through `text` in order. It queues each added token in `found`, and calls
// `on_text(segment, is_first, is_last)` for each non-empty segment of text around them.
template <class OnText>
void split_at_added_tokens(const Traced& text, const std::vector<AddedTokens::Found>& found,
                           Queue& queue, OnText on_text) {
  size_t done = 0;
  for (const AddedTokens::Found& token : found) {
    if (token.begin > done) on_text(text.slice(done, token.begin), done == 0, false);
    queue.items.push_back(
        {Queue::Kind::kAddedToken, token.id, text.origin(token.begin, token.end)});
    // As in the Rust backend, this can move back into spaces that the previous token stripped.
    done = token.end;
  }
  if (done < text.size()) on_text(text.slice(done, text.size()), done == 0, true);
}

// Returns whether the three bytes before `at` are continuation bytes. A character has at most
// three, so none can span such an offset.
bool follows_three_continuations(std::string_view text, size_t at) {
  return is_continuation(byte_at(text, at - 1)) && is_continuation(byte_at(text, at - 2)) &&
         is_continuation(byte_at(text, at - 3));
}

}  // namespace

void Encoder::enqueue(const Text& text, Part part, Recognize recognize, bool offsets,
                      Scratch& scratch) const {
  scratch.queue.text.tracing = offsets;
  const Traced raw = text.utf8(part.begin, part.end, offsets, scratch.utf8);
  raw_tokens.find(raw.bytes, recognize, scratch.raw_found);
  scratch.poller.count_work(raw.size());
  split_at_added_tokens(
      raw, scratch.raw_found, scratch.queue, [&](Traced segment, bool is_first, bool is_last) {
        const bool starts_text = part.starts_text && is_first;
        segment = normalizer.normalize(segment, starts_text, part.ends_text && is_last,
                                       scratch.normalized);
        normalized_tokens.find(segment.bytes, recognize, scratch.normalized_found);
        split_at_added_tokens(segment, scratch.normalized_found, scratch.queue,
                              [&](const Traced& ordinary, bool is_leading, bool) {
                                matcher.add_segment(ordinary,
                                                    prefix_space && starts_text && is_leading,
                                                    scratch.queue, scratch.poller);
                              });
      });
}

size_t Encoder::next_cut(const Text& text, size_t from, size_t to, Scratch& scratch,
                         bool between_tokens) const {
  constexpr size_t kWindow = 64;
  const size_t limit = std::min(to, text.size - std::min(text.size, cut_context));
  for (from = std::max(from, cut_context); from < limit;) {
    const size_t end = std::min(from + kWindow, limit);
    const Traced window = text.utf8(from - cut_context, end + cut_context, false, scratch.utf8);
    size_t unit = from - cut_context;
    for (size_t at = 0; unit < end; ++at) {
      const bool starts_char = !is_continuation(byte_at(window.bytes, at));
      // A long run of continuation bytes is invalid UTF-8, and may be cut although no character
      // starts.
      const bool is_stray = !starts_char && text.unit == Text::Unit::kBytes && unit >= from &&
                            follows_three_continuations(window.bytes, at);
      if ((starts_char || is_stray) && unit >= from &&
          can_cut(window.bytes, at, scratch, between_tokens)) {
        return unit;
      }
      unit += starts_char || text.unit == Text::Unit::kBytes;
    }
    from = end;
  }
  return to;
}

// Returns true only if every stage allows a cut at the byte offset `at` of a window of raw text.
bool Encoder::can_cut(std::string_view text, size_t at, Scratch& scratch,
                      bool between_tokens) const {
  // This checks the stages after the rewriters, given the rewritten text on each side of the cut.
  const auto allows = [&](std::string_view left, std::string_view right) {
    if (normalizer.collapse_spaces && left.back() == ' ') return false;
    return matcher.can_cut(left, right, between_tokens) &&
           normalized_tokens.can_cut(left, right, between_tokens);
  };
  const std::string_view before = text.substr(0, at), after = text.substr(at);
  if (!raw_tokens.can_cut(before, after, between_tokens)) return false;
  if (normalizer.rewriters.empty()) return allows(before, after);

  const auto separates = [&](size_t offset) {
    return normalizer.separates(char_before(text, offset).code, char_at(text, offset).code);
  };
  // Returns the normalized form of the cluster after or before the cut, or an empty string if the
  // window does not determine it. A cluster is normalized independently of its neighbours, so this
  // is the text that the later stages see beside the cut.
  const auto normalized_cluster = [&](bool forwards) -> std::string {
    for (size_t edge = at;;) {
      const Char next = forwards ? char_at(text, edge) : char_before(text, edge);
      edge = forwards ? edge + next.size : edge - next.size;
      // Invalid bytes can join into a character once the normalizer drops what lay between them.
      if (is_surrogate(next.code) || edge < 4 || edge + 4 > text.size()) return {};
      if (separates(edge)) {
        const Traced cluster = Traced{text}.slice(std::min(at, edge), std::max(at, edge));
        return std::string(normalizer.normalize(cluster, false, false, scratch.normalized).bytes);
      }
      // An added token that starts or ends here could take a part of the cluster.
      if (raw_tokens.has_edge(byte_at(text, edge - 1), byte_at(text, edge))) return {};
    }
  };
  if (!separates(at)) return false;
  const std::string left = normalized_cluster(false), right = normalized_cluster(true);
  return !left.empty() && !right.empty() && allows(left, right);
}

}  // namespace hf_trie
