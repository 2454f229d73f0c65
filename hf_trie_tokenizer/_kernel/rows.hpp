// From the ids of texts to rows for a model, or for a shard.
#pragma once

#include <optional>
#include <vector>

#include "batch.hpp"

namespace hf_trie {

// One output of a call, such as the ids or the attention mask.
struct Column {
  std::vector<Id> before;      // For the template's tokens before the text.
  std::optional<Id> constant;  // For each token of the text, or else its id.
  std::vector<Id> after;
  Id filler;

  size_t added() const { return before.size() + after.size(); }

  // Pads to `width`, if the row is shorter. Returns the row's end.
  template <class Cell>
  Cell* write(const Batch& batch, size_t row, size_t width, bool pads_left, Cell* out) const {
    const size_t count = batch.length(row), padding = width - std::min(width, count + added());
    out = std::fill_n(out, pads_left ? padding : 0, filler);
    out = std::copy(before.begin(), before.end(), out);
    out = constant ? std::fill_n(out, count, *constant) : std::copy_n(batch.ids(row), count, out);
    out = std::copy(after.begin(), after.end(), out);
    return std::fill_n(out, pads_left ? 0 : padding, filler);
  }
};

// Writes ids as little-endian numbers of `kWidth` bytes, and returns their end.
template <size_t kWidth>
char* write_narrow(const Id* ids, size_t count, char* out) {
  for (size_t i = 0; i < count; ++i) {
    for (size_t k = 0; k < kWidth; ++k) out[kWidth * i + k] = static_cast<char>(ids[i] >> 8 * k);
  }
  return out + kWidth * count;
}

}  // namespace hf_trie
