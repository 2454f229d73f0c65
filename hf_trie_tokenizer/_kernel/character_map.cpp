#include "character_map.hpp"

#include <bitset>

namespace hf_trie {
namespace {

// `MAX_KEY_BYTES` in Python. Real keys are a few characters; a damaged array could loop.
constexpr size_t kMaxKeyBytes = 64;

// The fields of a darts-clone unit. A unit that holds a value has the top bit, and so no label.
constexpr uint32_t label(uint32_t unit) { return unit & 0x800000FF; }
constexpr bool ends_key(uint32_t unit) { return (unit >> 8 & 1) != 0; }
constexpr uint32_t offset(uint32_t unit) { return unit >> 10 << ((unit & 0x200) >> 6); }
constexpr uint32_t value(uint32_t unit) { return unit & 0x7FFFFFFF; }

}  // namespace

CharacterMap::CharacterMap(std::vector<uint32_t> units, std::string replacements)
    : units_(std::move(units)), replacements_(std::move(replacements)), joined_(256 * 256) {
  std::vector<std::bitset<256>> labels_at(units_.size() + 256);
  for (size_t i = 0; i < units_.size(); ++i) {
    if (label(units_[i]) < 256) labels_at[i ^ label(units_[i])].set(label(units_[i]));
  }
  std::vector<std::bitset<256>> followers(256);
  for (size_t i = 0; i < units_.size(); ++i) {
    const size_t base = i ^ offset(units_[i]);
    if (label(units_[i]) < 256 && base < labels_at.size())
      followers[label(units_[i])] |= labels_at[base];
  }
  for (size_t pair = 0; pair < joined_.size(); ++pair)
    joined_[pair] = followers[pair >> 8][pair & 0xFF];
  for (char byte = 0; byte < 0x7F; ++byte) {
    const auto index = static_cast<size_t>(byte);
    is_plain_[index] = longest_match({&byte, 1}).size == 0 && (followers[index] << 128).none();
  }
}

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
  out.restart(text);
  size_t done = 0;
  for (size_t at = 0; at < text.size();) {
    while (at + 1 < text.size() && is_plain_[byte_at(text.bytes, at)] &&
           byte_at(text.bytes, at + 1) < 0x80)
      ++at;
    const Match match = longest_match(text.bytes.substr(at));
    if (match.size == 0) {
      at += char_at(text.bytes, at).size;
      continue;
    }
    out.copy(text.slice(done, at));
    out.write(match.replacement, text.origin(at, at + match.size));
    done = at += match.size;
  }
  if (done == 0) return text;
  out.copy(text.slice(done, text.size()));
  return out.view();
}

bool CharacterMap::separates(char32_t left, char32_t right) const {
  char before[4], after[4];
  const char last = write_char(left, before)[-1];
  write_char(right, after);
  return !joined_[size_t{static_cast<uint8_t>(last)} << 8 | static_cast<uint8_t>(after[0])];
}

}  // namespace hf_trie
