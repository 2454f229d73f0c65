// Reads and writes UTF-8 that may be invalid, and provides a table that is indexed by code point.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string_view>
#include <vector>

namespace hf_trie {

constexpr char32_t kCodePoints = 0x110000;
// An invalid byte is decoded as this code point plus its value, as with Python's "surrogateescape".
constexpr char32_t kEscapedByte = 0xDC00;

inline uint8_t byte_at(std::string_view text, size_t at) { return static_cast<uint8_t>(text[at]); }
constexpr bool is_continuation(uint8_t byte) { return (byte & 0xC0) == 0x80; }
constexpr bool is_surrogate(char32_t code) { return (code & ~0x7FFu) == 0xD800; }

inline uint64_t load8(const char* bytes) {
  uint64_t word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

struct Char {
  char32_t code;
  uint32_t size;
};

// Decodes the character that starts at `at`. An invalid byte gives an escaped byte of size 1.
inline Char char_at(std::string_view text, size_t at) {
  const uint32_t lead = byte_at(text, at);
  if (lead < 0x80) return {lead, 1};
  // This gives the six payload bits of a continuation byte, or at least 0x40 if the byte is missing
  // or is not a continuation byte.
  const auto tail = [&](size_t i) {
    return at + i < text.size() ? byte_at(text, at + i) ^ 0x80u : 0xFFu;
  };
  if (lead < 0xE0) {
    if (lead >= 0xC2 && tail(1) < 0x40) return {(lead & 0x1F) << 6 | tail(1), 2};
  } else if (lead < 0xF0) {
    const char32_t code = (lead & 0x0F) << 12 | tail(1) << 6 | tail(2);
    if ((tail(1) | tail(2)) < 0x40 && code >= 0x800 && !is_surrogate(code)) return {code, 3};
  } else {
    const char32_t code = (lead & 0x0F) << 18 | tail(1) << 12 | tail(2) << 6 | tail(3);
    if ((tail(1) | tail(2) | tail(3)) < 0x40 && code >= 0x10000 && code < kCodePoints)
      return {code, 4};
  }
  return {kEscapedByte + lead, 1};
}

// Decodes the character that ends at the offset `end`, which must not be 0.
inline Char char_before(std::string_view text, size_t end) {
  size_t at = end - 1;
  while (at > 0 && end - at < 4 && is_continuation(byte_at(text, at))) --at;
  const Char found = char_at(text.substr(0, end), at);
  return at + found.size == end ? found : Char{kEscapedByte + byte_at(text, end - 1), 1};
}

// Writes a code point as one to four bytes, and returns their end. An escaped byte is written as
// that byte, so this is the inverse of `char_at`.
inline char* write_char(char32_t code, char* out) {
  const auto put = [&out](char32_t byte) { *out++ = static_cast<char>(byte); };
  if (code < 0x80 || is_surrogate(code)) {
    put(code & 0xFF);
    return out;
  }
  if (code < 0x800) {
    put(0xC0 | code >> 6);
  } else {
    if (code < 0x10000) {
      put(0xE0 | code >> 12);
    } else {
      put(0xF0 | code >> 18);
      put(0x80 | (code >> 12 & 0x3F));
    }
    put(0x80 | (code >> 6 & 0x3F));
  }
  put(0x80 | (code & 0x3F));
  return out;
}

// Maps every code point to a value, through pages of 256. All pages that were never edited share
// one page of defaults.
template <class T>
class CodePointTable {
 public:
  explicit CodePointTable(T initial = {}) : values_(kPage, initial) {}

  const T& operator[](char32_t code) const { return values_[pages_[code / kPage] + code % kPage]; }

  T& edit(char32_t code) {
    if (code >= kCodePoints) throw std::invalid_argument("not a code point");
    uint32_t& page = pages_[code / kPage];
    if (page == 0) {
      page = static_cast<uint32_t>(values_.size());
      values_.resize(page + kPage, T(values_[0]));
    }
    return values_[page + code % kPage];
  }

  // Calls `visit(code, value)` for every code point on the pages that were edited.
  template <class Visit>
  void for_each_edited(Visit visit) const {
    for (char32_t first = 0; first < kCodePoints; first += kPage) {
      if (pages_[first / kPage] == 0) continue;
      for (char32_t code = first; code < first + kPage; ++code) visit(code, (*this)[code]);
    }
  }

 private:
  static constexpr uint32_t kPage = 256;
  std::array<uint32_t, kCodePoints / kPage> pages_{};
  std::vector<T> values_;
};

}  // namespace hf_trie
