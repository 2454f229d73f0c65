// Implements a validating JSON parser that extracts one string from each line.
#include "json_lines.hpp"

#include <charconv>
#include <optional>
#include <stdexcept>

#include "utf8.hpp"

namespace hf_trie {
namespace {

// These bytes end a run of literal text inside a JSON string.
const ByteSet kNotLiteral = [] {
  ByteSet set;
  for (uint8_t control = 0; control < ' '; ++control) set.add(control);
  set.add('"');
  set.add('\\');
  return set;
}();

// `kEscapes[byte]` is the character that a backslash and `byte` stand for, or 0 if they are not a
// two-character escape.
constexpr auto kEscapes = [] {
  constexpr std::string_view kLetters = "\"\\/bfnrt", kMeanings = "\"\\/\b\f\n\r\t";
  std::array<char, 256> escapes{};
  for (size_t i = 0; i < kLetters.size(); ++i)
    escapes[static_cast<uint8_t>(kLetters[i])] = kMeanings[i];
  return escapes;
}();

// Returns the UTF-16 code unit of the `\uXXXX` escape at `at`, or `kCodePoints` if there is none.
char32_t escaped_unit(std::string_view source, size_t at) {
  if (at + 6 > source.size() || source.substr(at, 2) != "\\u") return kCodePoints;
  uint32_t unit = 0;
  const char* const digits = source.data() + at + 2;
  return std::from_chars(digits, digits + 4, unit, 16).ptr == digits + 4 ? unit : kCodePoints;
}

// Parses the JSON string whose opening quote comes just before `source`. Appends its unescaped text
// to `out`, and returns the offset of its closing quote. Returns nothing if the string is invalid
// or has a lone surrogate. The caller checks that `source` is UTF-8.
std::optional<size_t> read_json_string(std::string_view source, Buffer<char>& out) {
  char* next = out.room_for(source.size());
  for (size_t at = 0; at < source.size();) {
    const size_t literal = kNotLiteral.copy_until_member(source.substr(at), next);
    next += literal;
    at += literal;
    if (at == source.size()) break;
    if (source[at] == '"') {
      out.end_at(next);
      return at;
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

// Parses one line by recursive descent. Each method that returns a `bool` consumes input from
// `rest_`, and returns whether that input was what it expected.
class LineReader {
 public:
  LineReader(const std::vector<std::string_view>& keys, Buffer<char>& texts)
      : keys_(keys), texts_(texts) {}

  // Returns whether the line is plain, and if so appends its text to `texts_`. After any other
  // line, the caller must remove what was appended.
  bool read(std::string_view line) {
    rest_ = line;
    const size_t start = texts_.size();
    // `seen` has a bit for each of `keys_`, to detect a repeated key. `best` is the index of the
    // most preferred key so far whose value is not null.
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

  // Skips whitespace, and returns the next byte without consuming it, or 0 at the end of the line.
  char peek() {
    while (!rest_.empty() && (rest_[0] == ' ' || rest_[0] == '\t' || rest_[0] == '\r'))
      rest_.remove_prefix(1);
    return rest_.empty() ? '\0' : rest_[0];
  }

  bool take(char mark) {
    peek();
    return take_literal({&mark, 1});
  }

  bool take_literal(std::string_view expected) {
    const bool is_next = rest_.substr(0, expected.size()) == expected;
    if (is_next) rest_.remove_prefix(expected.size());
    return is_next;
  }

  bool string(Buffer<char>& out) {
    const std::optional<size_t> size = read_json_string(rest_, out);
    if (size) rest_.remove_prefix(*size + 1);
    return size.has_value();
  }

  bool scratch_string() {
    scratch_.truncate(0);
    return string(scratch_);
  }

  bool digits() {
    const size_t before = rest_.size();
    while (!rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9') rest_.remove_prefix(1);
    return rest_.size() < before;
  }

  bool number() {
    take_literal("-");
    if (!take_literal("0") && !digits()) return false;
    if (take_literal(".") && !digits()) return false;
    if (!take_literal("e") && !take_literal("E")) return true;
    if (!take_literal("+")) take_literal("-");
    return digits();
  }

  // Reads an object whose opening brace has been consumed. `read_value` is called with each key,
  // and must consume its value.
  template <class ReadValue>
  bool members(ReadValue read_value) {
    if (take('}')) return true;
    do {
      if (!take('"') || !scratch_string() || !take(':')) return false;
      if (!read_value(std::string_view(scratch_.data(), scratch_.size()))) return false;
    } while (take(','));
    return take('}');
  }

  // Reads any value, in which objects and arrays may be nested at most `depth` deep.
  bool value(size_t depth) {
    if (take('"')) return scratch_string();
    if (depth > 0 && take('{')) return members([&](std::string_view) { return value(depth - 1); });
    if (depth > 0 && take('[')) {
      if (take(']')) return true;
      do {
        if (!value(depth - 1)) return false;
      } while (take(','));
      return take(']');
    }
    return take_literal("null") || take_literal("true") || take_literal("false") || number();
  }

  const std::vector<std::string_view>& keys_;
  Buffer<char>& texts_;
  // This holds the latest key, or the latest string that is not the line's text.
  Buffer<char> scratch_;
  std::string_view rest_;
};

}  // namespace

JsonLines read_json_lines(std::string_view lines, const std::vector<std::string_view>& keys) {
  if (keys.size() > 64) throw std::invalid_argument("there are too many keys");
  JsonLines read;
  read.texts.room_for(lines.size());
  read.bounds.push(0);
  LineReader reader(keys, read.texts);
  while (!lines.empty()) {
    const std::string_view line = lines.substr(0, lines.find('\n'));
    const size_t start = read.texts.size();
    if (!is_utf8(line) || !reader.read(line)) {
      read.texts.truncate(start);
      read.others.push_back(read.bounds.size() - 1);
    }
    read.bounds.push(static_cast<int64_t>(read.texts.size()));
    lines.remove_prefix(std::min(line.size() + 1, lines.size()));
  }
  return read;
}

}  // namespace hf_trie
