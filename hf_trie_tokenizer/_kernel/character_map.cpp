// Implements SentencePiece's character map, which replaces the longest key at each position.
#include "character_map.hpp"

namespace hf_trie {
namespace {

// The reference has the same limit. Real keys are a few characters long, but a damaged array could
// contain a cycle.
constexpr size_t kMaxKeyBytes = 64;

// These functions read the fields of a unit, which is one 32-bit slot of a darts-clone double
// array. A unit that holds a value has its top bit set, so its label equals no byte.
constexpr uint32_t label(uint32_t unit) { return unit & 0x800000FF; }
constexpr bool ends_key(uint32_t unit) { return (unit >> 8 & 1) != 0; }
constexpr uint32_t offset(uint32_t unit) { return unit >> 10 << ((unit & 0x200) >> 6); }
constexpr uint32_t value(uint32_t unit) { return unit & 0x7FFFFFFF; }

}  // namespace

CharacterMap::CharacterMap(std::vector<uint32_t> units, std::string replacements)
    : units_(std::move(units)), replacements_(std::move(replacements)), joined_(256 * 256) {
  // `labels_at[base]` lists the bytes for which a node with that base has a child.
  std::vector<std::string> labels_at(units_.size() + 256);
  for (size_t i = 0; i < units_.size(); ++i) {
    if (label(units_[i]) < 256) labels_at[i ^ label(units_[i])] += static_cast<char>(units_[i]);
  }
  for (size_t i = 0; i < units_.size(); ++i) {
    const size_t base = i ^ offset(units_[i]);
    if (label(units_[i]) >= 256 || base >= labels_at.size()) continue;
    for (const char next : labels_at[base]) {
      joined_[label(units_[i]) << 8 | static_cast<uint8_t>(next)] = true;
    }
  }

  // Walk the trie to index each key. Real maps have far fewer nodes than this budget, but a damaged
  // map can have endless paths.
  size_t nodes_left = size_t{1} << 22;
  std::string key;
  const auto visit = [&](const auto& self, size_t base) -> void {
    if (base >= labels_at.size() || key.size() == kMaxKeyBytes) return;
    for (const char next : labels_at[base]) {
      const auto byte = static_cast<uint8_t>(next);
      if (nodes_left == 0) return;
      --nodes_left;
      key.push_back(next);
      if (ends_key(units_[base ^ byte])) index_key(key);
      self(self, base ^ byte ^ offset(units_[base ^ byte]));
      key.pop_back();
    }
  };
  visit(visit, offset(unit(0)));
  // If the budget ran out, some keys were not indexed, so every byte must be a candidate.
  for (int byte = 0; nodes_left == 0 && byte < 256; ++byte) {
    key_ends_.add(std::string(1, static_cast<char>(byte)));
  }
}

// Records a key in `byte_map_` if it maps one ASCII character to one byte, and otherwise records
// its last character in `key_ends_`.
void CharacterMap::index_key(std::string_view key) {
  if (key.size() == 1 && byte_at(key, 0) < 0x80) {
    if (const Match match = longest_match(key);
        match.size == 1 && std::strlen(match.replacement) == 1) {
      byte_map_.set(byte_at(key, 0), static_cast<uint8_t>(*match.replacement));
      return;
    }
  }
  key_ends_.add(key.substr(key.size() - char_before(key, key.size()).size));
}

// Returns the longest key that `text` starts with. The size is 0 if there is none.
CharacterMap::Match CharacterMap::longest_match(std::string_view text) const {
  Match match{0, nullptr};
  size_t base = offset(unit(0));
  for (size_t i = 0; i < std::min(text.size(), kMaxKeyBytes); ++i) {
    const size_t slot = base ^ byte_at(text, i);
    if (label(unit(slot)) != byte_at(text, i)) break;
    base = slot ^ offset(unit(slot));
    if (ends_key(unit(slot)) && value(unit(base)) < replacements_.size()) {
      match = {i + 1, replacements_.c_str() + value(unit(base))};
    }
  }
  return match;
}

Traced CharacterMap::rewrite(const Traced& text, TracedBuffer& out) const {
  const std::string_view bytes = text.bytes;
  out.restart(text);
  CharFilter::Search key_ends(key_ends_, bytes);
  size_t done = 0;
  // No key ends before the candidate, apart from those in `byte_map_`. So back up only as far as a
  // key that reaches the candidate could start, and match from there.
  for (size_t at = 0, candidate; (candidate = key_ends.next(at)) < bytes.size();) {
    size_t start = candidate;
    while (start > at && (is_continuation(byte_at(bytes, start)) ||
                          joins(byte_at(bytes, start - 1), byte_at(bytes, start)))) {
      --start;
    }
    for (at = start; at <= candidate;) {
      if (const Match match = longest_match(bytes.substr(at)); match.size != 0) {
        out.copy_mapped(text.slice(done, at), byte_map_);
        out.write(match.replacement, text.origin(at, at + match.size));
        done = at += match.size;
      } else {
        at += char_at(bytes, at).size;
      }
    }
  }
  out.copy_mapped(text.slice(done, bytes.size()), byte_map_);
  return out.view();
}

bool CharacterMap::separates(char32_t left, char32_t right) const {
  char before[4], after[4];
  const char last = write_char(left, before)[-1];
  write_char(right, after);
  return !joins(static_cast<uint8_t>(last), static_cast<uint8_t>(after[0]));
}

}  // namespace hf_trie
