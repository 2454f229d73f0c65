// The texts of JSONL records, as UTF-8. A JSON library would make Python objects of each record,
// which takes longer than tokenizing does. `core/reference/json_lines.py` is the specification.
#pragma once

#include <vector>

#include "buffer.hpp"

namespace hf_trie {

struct JsonLines {
  Buffer<char> texts;      // The text of each line, end to end.
  Buffer<int64_t> bounds;  // Where each of them starts, and where the last ends.
  std::vector<size_t>
      others;  // The numbers of the lines that are not plain, whose texts are empty.
};

// A line is plain if it is a valid object in which the first of the `keys` that is neither absent
// nor null has a string. There may be up to 64 keys.
JsonLines read_json_lines(std::string_view lines, const std::vector<std::string_view>& keys);

}  // namespace hf_trie
