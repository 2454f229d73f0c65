// WordPiece on the ordinary matcher. Each word gets one space before it, and so does each key that
// may start a word. No key has a space anywhere else, so no match crosses words.
#pragma once

#include <memory>

#include "buffer.hpp"
#include "char_classes.hpp"
#include "char_filter.hpp"
#include "trie.hpp"

namespace hf_trie {

class WordPiece {
 public:
  // Of `keys`, the trie's, the last few may be second spellings of the ids in `aliases`.
  WordPiece(const std::vector<std::string_view>& keys, std::vector<Id> aliases,
            std::shared_ptr<const CharClasses> classes, size_t max_word_length);

  // Appends to `out`.
  void mark_words(const Traced& text, TracedBuffer& out) const;

  // Turns each word that is too long or not wholly matched into `unknown`; returns the new count.
  // `spans` may be null.
  size_t settle_words(std::string_view marked, Id* ids, Span* spans, size_t count,
                      Id unknown) const;

  bool separates(char32_t left, char32_t right) const;

 private:
  bool has_short_words(std::string_view marked) const;

  struct Key {
    uint16_t characters;
    bool starts_word;
  };

  std::vector<Key> keys_;  // The last two stand for unmatched bytes.
  std::vector<Id> aliases_;
  std::shared_ptr<const CharClasses> classes_;
  size_t max_word_length_;
  ByteMap ascii_classes_{ByteMap::kZero};
  CharFilter classed_;  // The other characters that have a class.
};

}  // namespace hf_trie
