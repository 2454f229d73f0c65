// Ragged rows as one padded table, the shape of a tensor.
#pragma once

#include <stdexcept>
#include <vector>

#include "buffer.hpp"

namespace hf_trie {

struct RowPattern {
  std::vector<int64_t> before, after;
  int64_t filler;
  size_t width;
  bool pads_left;
};

// Row i has a cell for each place from `bounds[i]` to `bounds[i + 1]`, and `write(begin, count,
// out)` fills those.
template <class Write>
Buffer<int64_t> tabulate(const int64_t* bounds, size_t rows, const RowPattern& pattern,
                         Write write) {
  const size_t added = pattern.before.size() + pattern.after.size();
  if (pattern.width != 0 && rows > SIZE_MAX / pattern.width) throw std::bad_alloc();
  Buffer<int64_t> table;
  int64_t* out = table.room_for(rows * pattern.width);
  for (size_t row = 0; row < rows; ++row) {
    const auto begin = static_cast<size_t>(bounds[row]);
    const size_t count = static_cast<size_t>(bounds[row + 1]) - begin;
    if (count > pattern.width || added > pattern.width - count) {
      throw std::invalid_argument("a row is wider than the table");
    }
    const size_t padding = pattern.width - count - added;
    out = std::fill_n(out, pattern.pads_left ? padding : 0, pattern.filler);
    out = std::copy(pattern.before.begin(), pattern.before.end(), out);
    write(begin, count, out);
    out = std::copy(pattern.after.begin(), pattern.after.end(), out + count);
    out = std::fill_n(out, pattern.pads_left ? 0 : padding, pattern.filler);
  }
  table.end_at(out);
  return table;
}

}  // namespace hf_trie
