// Finds the characters of a sparse set in UTF-8 text, without decoding the other characters.
#pragma once

#include <algorithm>

#include "utf8.hpp"
#include "vectors.hpp"

namespace hf_trie {

// The filter looks at up to three bytes of a character. It can report a character that is not in
// the set, but it never misses one that is.
class CharFilter {
 public:
  // Adds a character, given as its UTF-8 bytes or as one invalid byte.
  void add(std::string_view character) {
    first_bytes_.add(byte_at(character, 0));
    uint16_t& row = rows_[byte_at(character, 0)];
    if (row == 0) {
      row = static_cast<uint16_t>(bits_.size());
      bits_.resize(row + 64u);
    }
    // A character of one or two bytes is a candidate whatever bytes follow it.
    const uint64_t thirds = character.size() < 3 ? UINT64_MAX : uint64_t{1} << (character[2] & 63);
    const size_t first = character.size() < 2 ? 0 : character[1] & 63;
    for (size_t second = first; second < (character.size() < 2 ? 64 : first + 1); ++second) {
      bits_[row + second] |= thirds;
    }
  }

  void add(char32_t code) {
    char bytes[4];
    add({bytes, static_cast<size_t>(write_char(code, bytes) - bytes)});
  }

  // Returns a mask in which bit i is set if a character of the set may start at `text[i]`. The mask
  // covers the first 64 bytes.
  uint64_t candidates(std::string_view text) const {
    const uint64_t starts = first_bytes_.members(text);
    if (text.size() < ByteSet::kBlock + 2) return starts;
    uint64_t found = 0;
    for (uint64_t remaining = starts; remaining != 0; remaining &= remaining - 1) {
      const size_t at = lowest_bit(remaining);
      const uint64_t thirds = bits_[rows_[byte_at(text, at)] + (byte_at(text, at + 1) & 63u)];
      found |= (thirds >> (byte_at(text, at + 2) & 63) & 1) << at;
    }
    return found;
  }

  // Iterates over the candidates of one text, and filters each block of 64 bytes only once.
  class Search {
   public:
    Search(const CharFilter& filter, std::string_view text) : filter_(filter), text_(text) {}

    // Returns the first candidate from `at` on, or else the size of the text. `at` must not
    // decrease from one call to the next.
    size_t next(size_t at) {
      for (; at < text_.size(); at = block_end_) {
        if (at >= block_end_) {
          found_ = filter_.candidates(text_.substr(at));
          block_end_ = at + ByteSet::kBlock;
        }
        const uint64_t ahead = found_ >> (at + ByteSet::kBlock - block_end_);
        if (ahead != 0) return at + lowest_bit(ahead);
      }
      return text_.size();
    }

   private:
    const CharFilter& filter_;
    std::string_view text_;
    uint64_t found_ = 0;
    // `found_` is the mask of the block that ends at this offset.
    size_t block_end_ = 0;
  };

 private:
  ByteSet first_bytes_;
  // `rows_[first byte]` is the start of a row of 64 words in `bits_`, or 0 if that byte has no row.
  // The low six bits of the second byte select a word, and those of the third byte select a bit.
  std::array<uint16_t, 256> rows_{};
  std::vector<uint64_t> bits_ = std::vector<uint64_t>(1);
};

}  // namespace hf_trie
