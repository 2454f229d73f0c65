// Finds the few characters of a set in a text, without decoding the others.
#pragma once

#include <algorithm>

#include "utf8.hpp"
#include "vectors.hpp"

namespace hf_trie {

class CharFilter {
 public:
  // The bytes of one character, or one invalid byte.
  void add(std::string_view character) {
    firsts_.add(byte_at(character, 0));
    uint16_t& row = rows_[byte_at(character, 0)];
    if (row == 0) {
      row = static_cast<uint16_t>(bits_.size());
      bits_.resize(row + 64u);
    }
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

  // A bit for each of the first 64 places: whether such a character may start there.
  uint64_t suspects(std::string_view text) const {
    const uint64_t starts = firsts_.members(text);
    if (text.size() < ByteSet::kBlock + 2) return starts;
    uint64_t found = 0;
    for (uint64_t left = starts; left != 0; left &= left - 1) {
      const size_t at = lowest_bit(left);
      const uint64_t thirds = bits_[rows_[byte_at(text, at)] + (byte_at(text, at + 1) & 63u)];
      found |= (thirds >> (byte_at(text, at + 2) & 63) & 1) << at;
    }
    return found;
  }

  // Goes forwards through the suspects of one text.
  class Search {
   public:
    Search(const CharFilter& filter, std::string_view text) : filter_(filter), text_(text) {}

    // The first from `at` on, or the text's size.
    size_t next(size_t at) {
      for (; at < text_.size(); at = end_) {
        if (at >= end_) {
          found_ = filter_.suspects(text_.substr(at));
          end_ = at + ByteSet::kBlock;
        }
        const uint64_t ahead = found_ >> (at + ByteSet::kBlock - end_);
        if (ahead != 0) return at + lowest_bit(ahead);
      }
      return text_.size();
    }

   private:
    const CharFilter& filter_;
    std::string_view text_;
    uint64_t found_ = 0;
    size_t end_ = 0;  // Of the block that `found_` covers.
  };

 private:
  ByteSet firsts_;
  // A row for each first byte, a word for each second byte, and a bit for each third. Row 0 means
  // that there is none yet.
  std::array<uint16_t, 256> rows_{};
  std::vector<uint64_t> bits_ = std::vector<uint64_t>(1);
};

}  // namespace hf_trie
