// Lays out the tokens of texts as a model's input rows, with templates, truncation and padding.
// `core/reference/rows.py` is the specification.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "batch.hpp"
#include "char_classes.hpp"

namespace hf_trie {

// A window selects the tokens of one row: a range from a sample's first text and, if the sample is
// a pair, a range from its second.
struct Window {
  std::array<size_t, 2> starts, counts;
  bool is_pair;
};

// A column describes one output of a call, such as `input_ids` or `attention_mask`.
struct Column {
  // The source says what the column holds for each token of a text: the template's constant, the
  // token's id, or its offsets. The values are those of `Source` in Python.
  enum class Source { kConstant, kIds, kOffsets };
  struct Item {
    // This is 0 or 1 for a sample's first or second text, and negative for a special token.
    int text;
    Id value;
  };

  Source source;
  // The first template is for single texts, and the second is for pairs.
  std::array<std::vector<Item>, 2> templates;
  Id filler;
  bool pads_left;

  // Returns the length of a row before it is padded.
  size_t length(const Window& window) const {
    const size_t special = templates[window.is_pair].size() - (window.is_pair ? 2 : 1);
    return special + window.counts[0] + window.counts[1];
  }

  // Writes one row to `out`, padded to `width` if it is shorter, and returns its end. The window
  // indexes `tokens`, which is not read if the source is a constant.
  template <class Value, class Cell>
  Cell* write(const Window& window, size_t width, const Value* tokens, Cell* out) const {
    const size_t padding = width - std::min(width, length(window));
    out = std::fill_n(out, pads_left ? padding : 0, cell<Cell>(filler));
    for (const auto& [text, value] : templates[window.is_pair]) {
      if (text < 0) {
        *out++ = cell<Cell>(value);
        continue;
      }
      const auto which = static_cast<size_t>(text);
      const size_t count = window.counts[which];
      out = source == Source::kConstant ? std::fill_n(out, count, cell<Cell>(value))
                                        : std::copy_n(tokens + window.starts[which], count, out);
    }
    return std::fill_n(out, pads_left ? 0 : padding, cell<Cell>(filler));
  }

 private:
  template <class Cell>
  static Cell cell(Id value) {
    if constexpr (std::is_same_v<Cell, Span>) {
      return {value, value};
    } else {
      return value;
    }
  }
};

// Truncates a window until its texts have at most `budget` tokens together. The shorter text keeps
// up to half of the budget, rounded down. On a tie, the first text counts as the shorter.
inline void truncate_longest_first(Window& window, size_t budget, bool cuts_left) {
  const auto keep = [&](bool which, size_t most) {
    const size_t kept = std::min(window.counts[which], most);
    if (cuts_left) window.starts[which] += window.counts[which] - kept;
    window.counts[which] = kept;
  };
  const bool shorter = window.counts[0] > window.counts[1];
  keep(shorter, budget / 2);
  keep(!shorter, budget - window.counts[shorter]);
}

inline bool is_space_at(const Text& text, int64_t at, const CharClasses& classes) {
  const auto offset = static_cast<size_t>(at);
  return offset < text.size && classes[text.at(offset)] == CharClass::kSpace;
}

// Shrinks each span to exclude the spaces at its ends. A span that has only spaces becomes an empty
// span at its end.
inline void trim_spans(const Text& text, const CharClasses& classes, Span* spans, size_t count) {
  for (Span* span = spans; span < spans + count; ++span) {
    while (span->begin < span->end && is_space_at(text, span->begin, classes)) ++span->begin;
    while (span->begin < span->end && is_space_at(text, span->end - 1, classes)) --span->end;
  }
}

// Writes the index of each token's word to `out`, where words are separated by spaces. A token
// belongs to the first word that ends after the token's start, or else to the last word.
inline void number_words(const Text& text, const CharClasses& classes, const Span* spans,
                         size_t count, Id* out) {
  // `ended[at]` is the number of words that end at or before the offset `at`.
  Buffer<Id> counts;
  Id* const ended = counts.room_for(text.size + 1);
  Id words = 0;
  bool is_in_word = false;
  for (size_t at = 0; at <= text.size; ++at) {
    const bool is_space = at == text.size || classes[text.at(at)] == CharClass::kSpace;
    ended[at] = words += is_in_word & is_space;
    is_in_word = !is_space;
  }
  for (size_t i = 0; i < count; ++i) {
    const size_t start = std::min(static_cast<size_t>(spans[i].begin), text.size);
    out[i] = std::min(ended[start], std::max(words - 1, 0));
  }
}

}  // namespace hf_trie
