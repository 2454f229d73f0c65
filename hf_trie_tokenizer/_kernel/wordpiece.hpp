// Implements WordPiece with the ordinary greedy matcher. Each word of the text gets one leading
// space, and so does each key that may start a word. No key has a space anywhere else, so no match
// can cross from one word to the next.
#pragma once

#include <memory>

#include "buffer.hpp"
#include "char_classes.hpp"
#include "char_filter.hpp"
#include "trie.hpp"

namespace hf_trie {

class WordPiece {
 public:
  // `keys` are the keys of the trie: one for each piece, then a lone space, and then one for each
  // entry of `aliases`. An alias is a second key for the id in that entry, such as "##s" at the
  // start of a word.
  WordPiece(const std::vector<std::string_view>& keys, std::vector<Id> aliases,
            std::shared_ptr<const CharClasses> classes, size_t max_word_length);

  // Appends the words of `text` to `out`, each with one leading space, and drops all other
  // whitespace.
  void mark_words(const Traced& text, TracedBuffer& out) const;

  // Takes the `count` matches of a text from `mark_words`, and replaces each word that is too long
  // or not fully matched by one `unknown` token. It also replaces each alias by its id. Works in
  // place, and returns the new count. `spans` may be null.
  size_t replace_unknown_words(std::string_view marked, Id* ids, Span* spans, size_t count,
                               Id unknown) const;

  // Returns whether a cut between these two characters lies outside every word.
  bool separates(char32_t left, char32_t right) const;

 private:
  bool has_short_words(std::string_view marked) const;

  struct Key {
    uint16_t characters;
    bool starts_word;
  };

  // The last two entries stand for the trie's two ids for unmatched bytes.
  std::vector<Key> keys_;
  std::vector<Id> aliases_;
  std::shared_ptr<const CharClasses> classes_;
  size_t max_word_length_;
  ByteMap ascii_classes_{ByteMap::kZero};
  // This filter holds the characters outside ASCII whose class is not `kOther`.
  CharFilter non_ascii_filter_;
};

}  // namespace hf_trie
