// Implements the search for added tokens: a prefilter finds candidates, and a trie confirms them.
#include "added_tokens.hpp"

#include <algorithm>
#include <cctype>

namespace hf_trie {
namespace {

constexpr int kFilterBits = 21;

// Returns the first eight bytes of the text as one word, padded with zeros.
uint64_t first_eight_bytes(std::string_view text) {
  char prefix[8] = {};
  text.copy(prefix, sizeof prefix);
  return load8(prefix);
}

}  // namespace

AddedTokens::AddedTokens(std::vector<AddedToken> tokens, std::shared_ptr<const CharClasses> classes)
    : tokens_(std::move(tokens)), classes_(std::move(classes)) {
  if (tokens_.empty()) return;
  std::vector<std::string_view> keys;
  size_t shortest = 8;
  for (const AddedToken& token : tokens_) {
    if (token.text.empty()) throw std::invalid_argument("an added token is empty");
    keys.push_back(token.text);
    first_bytes_.set(byte_at(token.text, 0));
    last_bytes_.set(byte_at(token.text, token.text.size() - 1));
    shortest = std::min(shortest, token.text.size());
    (token.special ? has_special_ : has_ordinary_) = true;
    if (token.single_word || token.lstrip || token.rstrip) {
      if (!classes_) throw std::invalid_argument("flags on added tokens need character classes");
      flagged_first_.set(byte_at(token.text, 0));
      flagged_last_.set(byte_at(token.text, token.text.size() - 1));
    }
  }
  trie_.emplace(keys);
  // A search for one byte is the fastest prefilter, unless that byte is common in text.
  if (first_bytes_.count() == 1 && !std::isalnum(byte_at(keys[0], 0)) && keys[0][0] != ' ') {
    common_first_byte_ = keys[0][0];
    return;
  }
  prefix_mask_ = first_eight_bytes(std::string(shortest, '\xFF'));
  filter_.resize((size_t{1} << kFilterBits) / 64);
  for (const std::string_view key : keys) {
    const size_t bit = filter_index(first_eight_bytes(key));
    filter_[bit / 64] |= uint64_t{1} << bit % 64;
  }
}

// Hashes the bytes of `prefix` that `prefix_mask_` selects to the number of a bit in `filter_`.
size_t AddedTokens::filter_index(uint64_t prefix) const {
  return static_cast<size_t>((prefix & prefix_mask_) * 0x9E3779B97F4A7C15u >> (64 - kFilterBits));
}

// Returns the first offset from `from` on where a token may start, or else the size of the text.
size_t AddedTokens::next_candidate(std::string_view text, size_t from) const {
  if (common_first_byte_) return std::min(text.find(*common_first_byte_, from), text.size());
  // Only the lowest bit of a probe is meaningful, so four probes can be ORed and tested at once.
  const auto probe = [&](uint64_t prefix) {
    const size_t bit = filter_index(prefix);
    return filter_[bit / 64] >> bit % 64;
  };
  const auto probe_at = [&](size_t at) { return probe(load8(text.data() + at)); };
  // The last of the four probes reads up to the byte at `from + 10`.
  for (; from + 11 <= text.size(); from += 4) {
    if (((probe_at(from) | probe_at(from + 1) | probe_at(from + 2) | probe_at(from + 3)) & 1) == 0)
      continue;
    while ((probe_at(from) & 1) == 0) ++from;
    return from;
  }
  while (from < text.size() && (probe(first_eight_bytes(text.substr(from))) & 1) == 0) ++from;
  return from;
}

void AddedTokens::find(std::string_view text, Recognize recognize,
                       std::vector<Found>& found) const {
  found.clear();
  if (!trie_ || recognize == Recognize::kNone ||
      (recognize == Recognize::kOrdinary && !has_ordinary_))
    return;
  // Greedy matching that steps over unmatched bytes is the same as a leftmost-longest search.
  const auto* const bytes = reinterpret_cast<const uint8_t*>(text.data());
  for (size_t at = 0; (at = next_candidate(text, at)) < text.size();) {
    const uint8_t* const candidate = bytes + at;
    const auto on_match = [&](Id index) {
      at += trie_->length(index);
      if (index >= trie_->unmatched()) return;
      const AddedToken& token = tokens_[static_cast<size_t>(index)];
      if (!token.special || recognize == Recognize::kAll) accept(token, text, at, found);
    };
    trie_->scan(candidate, bytes + text.size(), on_match,
                [&](const uint8_t* next) { return next != candidate; });
  }
}

// Applies the flags of a token whose text ends at `end`, and appends the match to `found` unless
// they rule it out.
void AddedTokens::accept(const AddedToken& token, std::string_view text, size_t end,
                         std::vector<Found>& found) const {
  size_t begin = end - token.text.size();
  const auto follows = [&](CharClass kind) {
    return begin > 0 && (*classes_)[char_before(text, begin).code] == kind;
  };
  const auto precedes = [&](CharClass kind) {
    return end < text.size() && (*classes_)[char_at(text, end).code] == kind;
  };
  if (token.single_word && (follows(CharClass::kWord) || precedes(CharClass::kWord))) return;
  const size_t previous_end = found.empty() ? 0 : found.back().end;
  while (token.lstrip && begin > previous_end && follows(CharClass::kSpace))
    begin -= char_before(text, begin).size;
  // The whitespace that the previous token stripped is not scanned a second time.
  if (token.rstrip) end = std::max(end, previous_end);
  while (token.rstrip && precedes(CharClass::kSpace)) end += char_at(text, end).size;
  // As in the Rust backend, an `lstrip` token is dropped if the previous token took all its text.
  if (token.lstrip && end <= previous_end) return;
  found.push_back({token.id, begin, end});
}

bool AddedTokens::can_cut(std::string_view left, std::string_view right,
                          bool between_tokens) const {
  // A rejected match still hides the matches that start inside it, so it must not be cut either.
  const bool can_hide = flagged_first_.any() || (has_ordinary_ && has_special_);
  if (!trie_ || (between_tokens && !can_hide)) return true;
  const uint8_t last = byte_at(left, left.size() - 1), first = byte_at(right, 0);
  if (trie_->joins(last, first) || flagged_last_[last] || flagged_first_[first]) return false;
  return flagged_first_.none() ||
         (*classes_)[char_before(left, left.size()).code] != CharClass::kSpace;
}

}  // namespace hf_trie
