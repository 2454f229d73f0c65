// The text of a JSON string, as UTF-8. A JSON library would make a Python string of it, which
// takes longer than tokenizing does.
#pragma once

#include <optional>

#include "buffer.hpp"

namespace hf_trie {

// `source` starts just after an opening quote. Appends the string's text to `out`, and returns the
// place of its closing quote. Returns nothing unless it is valid, and has no lone surrogate.
std::optional<size_t> read_json_string(std::string_view source, Buffer<char>& out);

}  // namespace hf_trie
