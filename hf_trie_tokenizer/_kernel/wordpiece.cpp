#include "wordpiece.hpp"

namespace hf_trie {
namespace {

constexpr bool starts_word(CharClass before, CharClass next) {
  return (next != CharClass::kSpace) & ((next != before) | (next == CharClass::kAlone));
}

}  // namespace

WordPiece::WordPiece(const std::vector<std::string_view>& keys, std::vector<Id> aliases,
                     std::shared_ptr<const CharClasses> classes, size_t max_word_length)
    : aliases_(std::move(aliases)),
      classes_(std::move(classes)),
      max_word_length_(max_word_length) {
  if (!classes_ || aliases_.size() > keys.size()) throw std::invalid_argument("not a word rule");
  for (const std::string_view key : keys) {
    const auto is_character = [](char byte) {
      return byte != ' ' && !is_continuation(static_cast<uint8_t>(byte));
    };
    keys_.push_back({static_cast<uint16_t>(std::count_if(key.begin(), key.end(), is_character)),
                     key.substr(0, 1) == " "});
  }
  keys_.push_back({0, false});
}

Traced WordPiece::mark_words(const Traced& text, TracedBuffer& out) const {
  out.restart(text);
  out.tracing ? mark_words_in<true>(text, out) : mark_words_in<false>(text, out);
  return out.view();
}

// Writes both bytes every time and keeps those that count, as a branch would fail at each word.
template <bool kTracing>
void WordPiece::mark_words_in(const Traced& text, TracedBuffer& out) const {
  const std::string_view input = text.bytes;
  const CharClasses& classes = *classes_;
  const CharClass* const ascii = &classes[0];
  char* const bytes = out.bytes.room_for(2 * input.size());
  [[maybe_unused]] Span* const origins = out.origins.room_for(kTracing ? 2 * input.size() : 0);
  size_t size = 0;
  const auto put = [&](char byte, [[maybe_unused]] size_t from, bool counts) {
    bytes[size] = byte;
    if constexpr (kTracing) origins[size] = text.origins[from];
    size += counts;
  };
  CharClass before = CharClass::kSpace;
  for (size_t at = 0; at < input.size();) {
    if (byte_at(input, at) < 0x80) {
      const CharClass kind = ascii[byte_at(input, at)];
      put(' ', at, starts_word(before, kind));
      put(input[at], at, kind != CharClass::kSpace);
      before = kind;
      ++at;
      continue;
    }
    const Char next = char_at(input, at);
    const CharClass kind = classes[next.code];
    put(' ', at, starts_word(before, kind));
    for (const size_t end = at + next.size; at < end; ++at)
      put(input[at], at, kind != CharClass::kSpace);
    before = kind;
  }
  out.bytes.end_at(bytes + size);
}

size_t WordPiece::settle_words(Id* ids, Span* spans, size_t count, Id unknown) const {
  // The lone space is a key too. It has no characters, like an unmatched byte.
  const auto first_alias = static_cast<Id>(keys_.size() - 1 - aliases_.size());
  const auto key_at = [&](size_t i) { return keys_[static_cast<size_t>(ids[i])]; };
  size_t kept = 0, word = 0, length = 0;
  for (size_t i = 0; i < count; ++i, ++kept) {
    const Key key = key_at(i);
    const size_t continues = size_t{key.starts_word} - 1;
    word = (word & continues) | (kept & ~continues);
    length = (length & continues) + key.characters;
    ids[kept] = ids[i];
    if (spans) spans[kept] = spans[i];
    if (key.characters == 0 || length > max_word_length_) {
      while (i + 1 < count && !key_at(i + 1).starts_word) ++i;
      ids[kept = word] = unknown;
      if (spans) spans[word].end = spans[i].end;
    } else if (ids[kept] >= first_alias) {
      ids[kept] = aliases_[static_cast<size_t>(ids[kept] - first_alias)];
    }
  }
  return kept;
}

bool WordPiece::separates(char32_t left, char32_t right) const {
  return (*classes_)[right] == CharClass::kSpace ||
         starts_word((*classes_)[left], (*classes_)[right]);
}

}  // namespace hf_trie
