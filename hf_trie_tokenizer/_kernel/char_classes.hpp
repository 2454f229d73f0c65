// The few kinds of character that added tokens and the WordPiece word split tell apart.
#pragma once

#include <tuple>

#include "utf8.hpp"

namespace hf_trie {

// The values of `CharClass` in Python.
enum class CharClass : uint8_t { kOther, kSpace, kWord, kAlone };

using CharRanges = std::vector<std::tuple<uint32_t, uint32_t, uint8_t>>;  // First, last, class.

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
