#include "json_lines.hpp"

#include <charconv>
#include <optional>
#include <stdexcept>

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
bool has_no_fault(const char* text, size_t size) {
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

// Reads the three bytes before `text` too. Blocks of ASCII that follow ASCII need no closer look.
bool is_utf8(const char* text, size_t size) {
  for (; size >= kBlock; text += kBlock, size -= kBlock) {
    uint64_t all_bits = load8(text - 3);
    for (size_t at = 0; at < kBlock; at += 8) all_bits |= load8(text + at);
    if ((all_bits & 0x8080808080808080) != 0 && !has_no_fault(text, kBlock)) return false;
  }
  return has_no_fault(text, size);
}

// `source` starts just after an opening quote. Appends the string's text to `out`, and returns the
// place of its closing quote. Returns nothing unless it is valid, and has no lone surrogate.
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

// Checks one line by the grammar of JSON. Each method returns whether what it has read is valid.
class LineReader {
 public:
  LineReader(const std::vector<std::string_view>& keys, Buffer<char>& texts)
      : keys_(keys), texts_(texts) {}

  // Appends the text of a plain line to `texts`. Any other line may leave something there.
  bool read(std::string_view line) {
    rest_ = line;
    const size_t start = texts_.size();
    uint64_t seen = 0;
    size_t best = keys_.size();
    bool has_text = false;
    const bool is_valid =
        take('{') && members([&](std::string_view name) {
          const auto key =
              static_cast<size_t>(std::find(keys_.begin(), keys_.end(), name) - keys_.begin());
          if (key < keys_.size() && (std::exchange(seen, seen | uint64_t{1} << key) >> key & 1))
            return false;
          if (key >= best || peek() == 'n') return value(kMaxDepth - 1);
          best = key;
          texts_.truncate(start);
          has_text = take('"');
          return has_text ? string(texts_) : value(kMaxDepth - 1);
        });
    peek();
    return is_valid && has_text && rest_.empty();
  }

 private:
  static constexpr size_t kMaxDepth = 32;

  // Passes over whitespace, and gives the next byte, or 0 at the end.
  char peek() {
    while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\t' || rest_[0] == '\r'))
      rest_.remove_prefix(1);
    return rest_.empty() ? '\0' : rest_[0];
  }

  bool take(char mark) {
    peek();
    return word({&mark, 1});
  }

  bool word(std::string_view expected) {
    const bool is_next = rest_.substr(0, expected.size()) == expected;
    if (is_next) rest_.remove_prefix(expected.size());
    return is_next;
  }

  bool string(Buffer<char>& out) {
    const std::optional<size_t> size = read_json_string(rest_, out);
    if (size) rest_.remove_prefix(*size + 1);
    return size.has_value();
  }

  bool other_string() {
    other_.truncate(0);
    return string(other_);
  }

  bool digits() {
    const size_t before = rest_.size();
    while (!rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9') rest_.remove_prefix(1);
    return rest_.size() < before;
  }

  bool number() {
    word("-");
    if (!word("0") && !digits()) return false;
    if (word(".") && !digits()) return false;
    if (!word("e") && !word("E")) return true;
    if (!word("+")) word("-");
    return digits();
  }

  // Reads the rest of an object. `read_value` is given each key, and reads what follows it.
  template <class ReadValue>
  bool members(ReadValue read_value) {
    if (take('}')) return true;
    do {
      if (!take('"') || !other_string() || !take(':')) return false;
      if (!read_value(std::string_view(other_.data(), other_.size()))) return false;
    } while (take(','));
    return take('}');
  }

  // `depth` is how many more objects and arrays may lie one inside another.
  bool value(size_t depth) {
    if (take('"')) return other_string();
    if (depth > 0 && take('{')) return members([&](std::string_view) { return value(depth - 1); });
    if (depth > 0 && take('[')) {
      if (take(']')) return true;
      do {
        if (!value(depth - 1)) return false;
      } while (take(','));
      return take(']');
    }
    return word("null") || word("true") || word("false") || number();
  }

  const std::vector<std::string_view>& keys_;
  Buffer<char>& texts_;
  Buffer<char> other_;  // This holds the latest key, or string that is not the text.
  std::string_view rest_;
};

}  // namespace

JsonLines read_json_lines(std::string_view lines, const std::vector<std::string_view>& keys) {
  if (keys.size() > 64) throw std::invalid_argument("there are too many keys");
  JsonLines read;
  read.texts.room_for(lines.size() + kBlock);
  read.bounds.push(0);
  LineReader reader(keys, read.texts);
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    const size_t start = read.texts.size();
    if (!reader.read(line)) {
      read.texts.truncate(start);
      read.others.push_back(read.bounds.size() - 1);
    }
    read.bounds.push(static_cast<int64_t>(read.texts.size()));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
  }
  return read;
}

}  // namespace hf_trie
