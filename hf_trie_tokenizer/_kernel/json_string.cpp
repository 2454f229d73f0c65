#include "json_string.hpp"

#include <charconv>

#include "utf8.hpp"

namespace hf_trie {
namespace {

constexpr size_t kBlock = ByteSet::kBlock;

const ByteSet kNotLiteral = [] {
  ByteSet set;
  for (uint8_t control = 0; control < ' '; ++control) set.add(control);
  set.add('"');
  set.add('\\');
  return set;
}();

// What a backslash and each byte stand for, or 0.
constexpr auto kEscapes = [] {
  constexpr std::string_view kLetters = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
  std::array<char, 256> escapes{};
  for (size_t i = 0; i < kLetters.size(); ++i)
    escapes[static_cast<uint8_t>(kLetters[i])] = kMeanings[i];
  return escapes;
}();

// The number of a `\uXXXX` at that place, or else one that is no code point.
char32_t escaped_unit(std::string_view source, size_t at) {
  if (at + 6 > source.size() || source.substr(at, 2) != "\\u") return kCodePoints;
  uint32_t unit;
  const char* const digits = source.data() + at + 2;
  return std::from_chars(digits, digits + 4, unit, 16).ptr == digits + 4 ? unit : kCodePoints;
}

// Reads the three bytes before `text` too. With no branch, compilers make vector code of it.
bool is_utf8(const char* text, size_t size) {
  uint8_t faults = 0;
  for (const auto* at = reinterpret_cast<const uint8_t*>(text); size-- > 0; ++at) {
    const uint8_t byte = at[0], last = at[-1];
    const bool continues = (last >= 0xC0) | (at[-2] >= 0xE0) | (at[-3] >= 0xF0);
    const bool is_overlong =
        ((byte | 1) == 0xC1) | ((last == 0xE0) & (byte < 0xA0)) | ((last == 0xF0) & (byte < 0x90));
    const bool is_no_char =
        (byte > 0xF4) | ((last == 0xED) & (byte > 0x9F)) | ((last == 0xF4) & (byte > 0x8F));
    faults |= static_cast<uint8_t>((continues != is_continuation(byte)) | is_overlong | is_no_char);
  }
  return faults == 0;
}

}  // namespace

std::optional<size_t> read_json_string(std::string_view source, Buffer<char>& out) {
  char* next = out.room_for(source.size() + kBlock);
  for (size_t at = 0; at < source.size();) {
    const std::string_view rest = source.substr(at);
    const uint64_t stops = kNotLiteral.members(rest);
    const size_t literal = stops != 0 ? lowest_bit(stops) : std::min(kBlock, rest.size());
    // A copy of fixed size needs no call.
    rest.size() >= kBlock ? std::memcpy(next, rest.data(), kBlock)
                          : std::memcpy(next, rest.data(), literal);
    next += literal;
    at += literal;
    if (stops == 0) continue;
    if (source[at] == '"') {
      out.end_at(next);
      // The first three bytes are checked in a copy, which has bytes before them.
      char head[6] = {};
      const size_t first = source.substr(0, at + 1).copy(head + 3, 3);
      const bool is_valid =
          is_utf8(head + 3, first) && is_utf8(source.data() + first, at + 1 - first);
      return is_valid ? std::optional(at) : std::nullopt;
    }
    if (source[at] != '\\' || at + 1 == source.size()) break;
    if (const char meaning = kEscapes[byte_at(source, at + 1)]) {
      *next++ = meaning;
      at += 2;
      continue;
    }
    char32_t code = escaped_unit(source, at);
    at += 6;
    if (code >> 10 == 0xD800 >> 10 && escaped_unit(source, at) >> 10 == 0xDC00 >> 10) {
      code = 0x10000 + ((code & 0x3FF) << 10 | (escaped_unit(source, at) & 0x3FF));
      at += 6;
    }
    if (code == kCodePoints || is_surrogate(code)) break;
    next = write_char(code, next);
  }
  return std::nullopt;
}

}  // namespace hf_trie
