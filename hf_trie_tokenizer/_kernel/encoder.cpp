#include "encoder.hpp"

namespace hf_trie {
namespace {

// The units on each side that decide a cut: `_CONTEXT` in Python.
constexpr size_t kContext = 24;

// Queues the added tokens that were found, and passes on the ordinary text between them.
template <class OnText>
void cut_out(const Traced& text, const std::vector<AddedTokens::Found>& found, Queue& queue,
             OnText on_text) {
  size_t done = 0;
  for (const AddedTokens::Found& token : found) {
    if (token.begin > done) on_text(text.slice(done, token.begin), done == 0, false);
    queue.items.push_back(
        {Queue::Kind::kAddedToken, token.id, text.origin(token.begin, token.end)});
    done = token.end;  // As in the Rust backend, even inside spaces that the last token stripped.
  }
  if (done < text.size()) on_text(text.slice(done, text.size()), done == 0, true);
}

// No character is long enough to go on past such a place.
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
  scratch.watch.passed(raw.size());
  cut_out(raw, scratch.raw_found, scratch.queue, [&](Traced stretch, bool is_first, bool is_last) {
    const bool starts_text = part.starts_text && is_first;
    stretch =
        normalizer.normalize(stretch, starts_text, part.ends_text && is_last, scratch.normalized);
    normalized_tokens.find(stretch.bytes, recognize, scratch.normalized_found);
    cut_out(stretch, scratch.normalized_found, scratch.queue,
            [&](const Traced& ordinary, bool leads, bool) {
              matcher.add_stretch(ordinary, prefix_space && starts_text && leads, scratch.queue,
                                  scratch.watch);
            });
  });
}

size_t Encoder::next_cut(const Text& text, size_t from, size_t to, Scratch& scratch,
                         bool between_tokens) const {
  constexpr size_t kWindow = 64;
  const size_t limit = std::min(to, text.size - std::min(text.size, kContext));
  for (from = std::max(from, kContext); from < limit;) {
    const size_t end = std::min(from + kWindow, limit);
    const Traced window = text.utf8(from - kContext, end + kContext, false, scratch.utf8);
    size_t unit = from - kContext;
    for (size_t at = 0; unit < end; ++at) {
      const bool starts_char = !is_continuation(byte_at(window.bytes, at));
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

bool Encoder::can_cut(std::string_view text, size_t at, Scratch& scratch,
                      bool between_tokens) const {
  const auto allows = [&](std::string_view left, std::string_view right) {
    if (normalizer.collapse_spaces && left.back() == ' ') return false;
    return matcher.can_cut(left, right, between_tokens) &&
           normalized_tokens.can_cut(left, right, between_tokens);
  };
  const std::string_view before = text.substr(0, at), after = text.substr(at);
  if (!raw_tokens.can_cut(before, after, between_tokens)) return false;
  if (normalizer.rewriters.empty()) return allows(before, after);

  const auto separates = [&](size_t place) {
    return normalizer.separates(char_before(text, place).code, char_at(text, place).code);
  };
  // The cluster on each side is normalized on its own, so its result is the real neighbour.
  const auto normalized_cluster = [&](bool forwards) -> std::string {
    for (size_t edge = at;;) {
      const Char next = forwards ? char_at(text, edge) : char_before(text, edge);
      edge = forwards ? edge + next.size : edge - next.size;
      // Invalid bytes can fuse once what lay between them is dropped.
      if (is_surrogate(next.code) || edge < 4 || edge + 4 > text.size()) return {};
      if (separates(edge)) {
        const Traced cluster = Traced{text}.slice(std::min(at, edge), std::max(at, edge));
        return std::string(normalizer.normalize(cluster, false, false, scratch.normalized).bytes);
      }
      if (raw_tokens.has_edge(byte_at(text, edge - 1), byte_at(text, edge))) return {};
    }
  };
  if (!separates(at)) return false;
  const std::string left = normalized_cluster(false), right = normalized_cluster(true);
  return !left.empty() && !right.empty() && allows(left, right);
}

}  // namespace hf_trie
