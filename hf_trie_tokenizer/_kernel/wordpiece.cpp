#include "wordpiece.hpp"

namespace hf_trie {
namespace {

constexpr size_t kBlock = ByteSet::kBlock;
constexpr uint8_t kContinues = 4;  // Added to a character's class after its first byte.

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
  keys_.resize(keys.size() + 2);
  classes_->for_each_edited([&](char32_t code, CharClass kind) {
    if (kind == CharClass::kOther || is_surrogate(code)) return;
    if (code < 0x80) {
      ascii_classes_.set(static_cast<uint8_t>(code), static_cast<uint8_t>(kind));
    } else {
      classed_.add(code);
    }
  });
}

// In blocks and without a branch on the class, which would be mispredicted at each word.
void WordPiece::mark_words(const Traced& text, TracedBuffer& out) const {
  char* next = out.bytes.room_for(2 * (text.size() + kBlock) + kPackSlack);
  // The class of the byte before the block, those of its bytes, and those of a last character.
  uint8_t kinds[1 + kBlock + 3] = {static_cast<uint8_t>(CharClass::kSpace)};
  for (size_t at = 0; at < text.size(); at += kBlock) {
    const std::string_view rest = text.bytes.substr(at);
    const size_t size = std::min(kBlock, rest.size());
    uint8_t block[kBlock] = {}, carried[3];
    if (size == kBlock) {
      std::memcpy(block, rest.data(), kBlock);  // A copy of fixed size needs no call.
    } else {
      std::memcpy(block, rest.data(), size);
    }
    std::memcpy(carried, kinds + 1 + kBlock, 3);
    std::memset(kinds + 1 + kBlock, 0, 3);
    ascii_classes_.apply({reinterpret_cast<char*>(block), kBlock},
                         reinterpret_cast<char*>(kinds + 1));
    for (size_t i = 0; i < 3; ++i) kinds[1 + i] |= carried[i];
    for (uint64_t left = classed_.suspects(rest); left != 0; left &= left - 1) {
      const size_t place = lowest_bit(left);
      const Char found = char_at(rest, place);
      const auto kind = static_cast<uint8_t>((*classes_)[found.code]);
      kinds[1 + place] = kind;
      for (size_t i = 1; i < found.size; ++i) kinds[1 + place + i] = kind | kContinues;
    }

    uint8_t cells[kBlock][2], sizes[kBlock];
    for (size_t i = 0; i < kBlock; ++i) {
      const auto before = static_cast<CharClass>(kinds[i] & ~kContinues);
      const auto kind = static_cast<CharClass>(kinds[i + 1] & ~kContinues);
      const bool starts = starts_word(before, kind) & (kinds[i + 1] < kContinues);
      cells[i][0] = starts ? uint8_t{' '} : block[i];
      cells[i][1] = block[i];
      sizes[i] = static_cast<uint8_t>(starts + (kind != CharClass::kSpace));
    }
    std::fill(sizes + size, sizes + kBlock, uint8_t{0});
    next = pack(cells, sizes, next);
    for (size_t i = 0; out.tracing && i < size; ++i) {
      out.origins.repeat(text.origins[at + i], sizes[i]);
    }
    kinds[0] = kinds[kBlock];
  }
  out.bytes.end_at(next);
}

// True only if no word is too long: one that is would cover a whole block, which has no space.
bool WordPiece::has_short_words(std::string_view marked) const {
  const size_t block = max_word_length_ / 2 + 1;
  for (size_t at = 0; marked.size() - at >= block; at += block) {
    if (marked.substr(at, block).find(' ') == marked.npos) return false;
  }
  return true;
}

size_t WordPiece::settle_words(std::string_view marked, Id* ids, Span* spans, size_t count,
                               Id unknown) const {
  // The lone space is the key before the aliases. It has no characters, like an unmatched byte.
  const auto first_alias = static_cast<Id>(keys_.size() - 2 - aliases_.size());
  if (!any_from(first_alias - 1, ids, count) && has_short_words(marked)) return count;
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
