// Extracts the text of each JSONL record as UTF-8. A JSON library would create Python objects for
// each record, which takes longer than tokenizing it. `core/reference/json_lines.py` is the
// specification.
#pragma once

#include <vector>

#include "buffer.hpp"

namespace hf_trie {

struct JsonLines {
  // This holds the text of each line, end to end.
  Buffer<char> texts;
  // The text of line i runs from `bounds[i]` to `bounds[i + 1]`.
  Buffer<int64_t> bounds;
  // These are the indexes of the lines that are not plain. Their texts are empty.
  std::vector<size_t> others;
};

// Extracts the text of each plain line, and leaves the other lines for Python to parse or report.
//
// A line is plain if it is a valid JSON object, and the first of `keys` that is neither absent nor
// null has a string, which is the text. The line must not repeat one of `keys`, have a lone
// surrogate, or nest more than 32 deep. There may be up to 64 keys.
JsonLines read_json_lines(std::string_view lines, const std::vector<std::string_view>& keys);

}  // namespace hf_trie
