// Applies SentencePiece's precompiled character map, whose keys are stored as a double-array trie
// in the format of the darts-clone library.
#pragma once

#include <string>

#include "char_filter.hpp"
#include "normalizer.hpp"

namespace hf_trie {

class CharacterMap final : public Rewriter {
 public:
  // `units` is the double array, whose values are offsets of NUL-terminated strings in
  // `replacements`. Both come from a file, and no content of either causes a read out of bounds.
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
  void index_key(std::string_view key);

  std::vector<uint32_t> units_;
  std::string replacements_;
  // For each pair of bytes, this says whether some key has them side by side.
  std::vector<bool> joined_;
  // This map applies the keys that turn one ASCII character into one byte.
  ByteMap byte_map_{ByteMap::kItself};
  // This filter holds the last character of every other key.
  CharFilter key_ends_;
};

}  // namespace hf_trie
