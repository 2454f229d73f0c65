// Classifies characters for the flags of added tokens, for WordPiece's word split, and for offsets.
#pragma once

#include <tuple>

#include "utf8.hpp"

namespace hf_trie {

// The values are those of `CharClass` in Python. A `kAlone` character is a word by itself.
enum class CharClass : uint8_t { kOther, kSpace, kWord, kAlone };

// Each range has its first code point, its last code point, and their class.
using CharRanges = std::vector<std::tuple<uint32_t, uint32_t, uint8_t>>;

class CharClasses : public CodePointTable<CharClass> {
 public:
  explicit CharClasses(const CharRanges& ranges) {
    for (const auto& [first, last, value] : ranges) {
      if (value > 3) throw std::invalid_argument("not a character class");
      for (char32_t code = first; code <= last; ++code) edit(code) = static_cast<CharClass>(value);
    }
  }
};

}  // namespace hf_trie
