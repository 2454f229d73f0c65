// Assigns a value to each offset of a text, by the kinds of the two characters that meet there. The
// trainer uses such tables to decide where units end, and what a token that starts there costs.
#pragma once

#include <algorithm>

#include "utf8.hpp"

namespace hf_trie {

// This byte never occurs in UTF-8. The trainer puts it after each unit and each segment of text, so
// that no candidate can span the gap.
constexpr char kBarrier = '\xFF';

class PairTable {
 public:
  static constexpr size_t kKinds = 16;

  // `kinds` has the kind of each code point. `values[left * kKinds + right]` is the value between a
  // character of kind `left` and one of kind `right`. An offset inside a character gets
  // `inside_character`.
  PairTable(std::vector<uint8_t> kinds, std::vector<uint8_t> values, uint8_t inside_character)
      : kinds_(std::move(kinds)), values_(std::move(values)), inside_(inside_character) {
    if (kinds_.size() != kCodePoints || values_.size() != kKinds * kKinds ||
        *std::max_element(kinds_.begin(), kinds_.end()) >= kKinds) {
      throw std::invalid_argument("not a table of kinds");
    }
  }

  // Sets `out[i]` to the value of the offset before byte i. The text is treated as if a barrier
  // came before it.
  void apply(std::string_view text, uint8_t* out) const {
    const uint8_t* const kinds = kinds_.data();
    const uint8_t* const values = values_.data();
    const uint8_t inside = inside_;
    size_t before = kinds[kEscapedByte + 0xFF];
    const auto write = [&](size_t at, char32_t code) {
      const size_t kind = kinds[code];
      out[at] = values[before * kKinds + kind];
      before = kind;
    };
    for (size_t at = 0; at < text.size();) {
      const size_t block_end = std::min(at + 8, text.size());
      if (block_end == at + 8 && (load8(text.data() + at) & 0x8080808080808080) == 0) {
        for (size_t i = 0; i < 8; ++i) write(at + i, byte_at(text, at + i));
        at = block_end;
      }
      while (at < block_end) {
        const Char found = char_at(text, at);
        write(at, found.code);
        // These three stores cover every continuation byte of a character of two to four bytes.
        if (found.size > 1) out[at + 1] = out[at + found.size / 2] = inside;
        if (found.size > 2) out[at + found.size - 1] = inside;
        at += found.size;
      }
    }
  }

 private:
  std::vector<uint8_t> kinds_, values_;
  uint8_t inside_;
};

}  // namespace hf_trie
