// Greedy longest-prefix matching, fast.
#pragma once

#include <string_view>

#include "trie.hpp"

namespace hf_trie {

// Writes the ids of `text` to `out`, which has room for one a byte, and returns their end.
Id* match(const Trie& trie, std::string_view text, Id* out);

}  // namespace hf_trie
