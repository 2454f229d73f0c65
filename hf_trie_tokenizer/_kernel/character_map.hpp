// SentencePiece's precompiled character map: longest-match replacement over a darts-clone array.
#pragma once

#include <string>

#include "char_filter.hpp"
#include "normalizer.hpp"

namespace hf_trie {

class CharacterMap final : public Rewriter {
 public:
  // `replacements` holds strings that each end in NUL. No content of either can read out of bounds.
  CharacterMap(std::vector<uint32_t> units, std::string replacements);

  Traced rewrite(const Traced& text, TracedBuffer& out) const override;
  bool separates(char32_t left, char32_t right) const override;

 private:
  struct Match {
    size_t size;
    const char* replacement;
  };

  uint32_t unit(size_t index) const { return index < units_.size() ? units_[index] : ~0u; }
  Match longest_match(std::string_view text) const;
  bool joins(uint8_t left, uint8_t right) const { return joined_[size_t{left} << 8 | right]; }
  void note_key(std::string_view key);

  std::vector<uint32_t> units_;
  std::string replacements_;
  std::vector<bool> joined_;  // By pair of bytes: whether some key holds them side by side.
  ByteMap byte_map_{ByteMap::kItself};  // The keys that turn one ASCII character into one byte.
  CharFilter key_ends_;                 // The last character of each other key.
};

}  // namespace hf_trie
