// Implements WordPiece's word split before matching, and its rule for unknown words after it.
#include "wordpiece.hpp"

namespace hf_trie {
namespace {

constexpr size_t kBlock = ByteSet::kBlock;
// This bit is added to the class of each byte of a character after its first.
constexpr uint8_t kContinues = 4;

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
      non_ascii_filter_.add(code);
    }
  });
}

// The text is processed in blocks, without a branch on the class, which would be mispredicted at
// every word.
void WordPiece::mark_words(const Traced& text, TracedBuffer& out) const {
  char* next = out.bytes.room_for(2 * (text.size() + kBlock) + kPackSlack);
  // `kinds` holds the class of the byte before the block, those of the block's bytes, and those of
  // up to three bytes by which its last character extends past it.
  uint8_t kinds[1 + kBlock + 3] = {static_cast<uint8_t>(CharClass::kSpace)};
  for (size_t at = 0; at < text.size(); at += kBlock) {
    const std::string_view rest = text.bytes.substr(at);
    const size_t size = std::min(kBlock, rest.size());
    uint8_t block[kBlock] = {}, carried[3];
    if (size == kBlock) {
      // A copy of fixed size is inlined, whereas one of variable size is a library call.
      std::memcpy(block, rest.data(), kBlock);
    } else {
      std::memcpy(block, rest.data(), size);
    }
    std::memcpy(carried, kinds + 1 + kBlock, 3);
    std::memset(kinds + 1 + kBlock, 0, 3);
    ascii_classes_.apply({reinterpret_cast<char*>(block), kBlock},
                         reinterpret_cast<char*>(kinds + 1));
    for (size_t i = 0; i < 3; ++i) kinds[1 + i] |= carried[i];
    for (uint64_t left = non_ascii_filter_.candidates(rest); left != 0; left &= left - 1) {
      const size_t offset = lowest_bit(left);
      const Char found = char_at(rest, offset);
      const auto kind = static_cast<uint8_t>((*classes_)[found.code]);
      kinds[1 + offset] = kind;
      for (size_t i = 1; i < found.size; ++i) kinds[1 + offset + i] = kind | kContinues;
    }

    // Each byte becomes a cell of 0 bytes if it is whitespace, of a space and itself if it starts a
    // word, and otherwise of itself.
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

// Returns true only if no word is too long. A word that is too long would cover a whole block, and
// that block would have no space. A false result proves nothing.
bool WordPiece::has_short_words(std::string_view marked) const {
  const size_t block = max_word_length_ / 2 + 1;
  for (size_t at = 0; marked.size() - at >= block; at += block) {
    if (marked.substr(at, block).find(' ') == marked.npos) return false;
  }
  return true;
}

size_t WordPiece::replace_unknown_words(std::string_view marked, Id* ids, Span* spans, size_t count,
                                        Id unknown) const {
  // Most segments need no change, which is so if no word is too long and every id is below that of
  // the lone space. That key comes just before the aliases and the ids of unmatched bytes.
  const auto first_alias = static_cast<Id>(keys_.size() - 2 - aliases_.size());
  if (!any_at_least(first_alias - 1, ids, count) && has_short_words(marked)) return count;
  const auto key_at = [&](size_t i) { return keys_[static_cast<size_t>(ids[i])]; };
  // `word` is the output index of the current word's first token, and `length` counts its
  // characters.
  size_t kept = 0, word = 0, length = 0;
  for (size_t i = 0; i < count; ++i, ++kept) {
    const Key key = key_at(i);
    // This mask is all ones if the key continues a word, and 0 if it starts one, which avoids a
    // branch.
    const size_t continues = size_t{key.starts_word} - 1;
    word = (word & continues) | (kept & ~continues);
    length = (length & continues) + key.characters;
    ids[kept] = ids[i];
    if (spans) spans[kept] = spans[i];
    // Only the lone space and unmatched bytes have no characters, and both mean that matching
    // failed.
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
