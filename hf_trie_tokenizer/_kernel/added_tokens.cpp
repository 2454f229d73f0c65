#include "added_tokens.hpp"

#include <algorithm>
#include <cctype>

namespace hf_trie {
namespace {

constexpr int kFilterBits = 21;

uint64_t head_of(std::string_view text) {
  char head[8] = {};
  text.copy(head, sizeof head);
  return load8(head);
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
  if (first_bytes_.count() == 1 && !std::isalnum(byte_at(keys[0], 0)) && keys[0][0] != ' ') {
    shared_first_ = keys[0][0];
    return;
  }
  head_mask_ = head_of(std::string(shortest, '\xFF'));
  filter_.resize((size_t{1} << kFilterBits) / 64);
  for (const std::string_view key : keys) {
    const size_t bit = filter_index(head_of(key));
    filter_[bit / 64] |= uint64_t{1} << bit % 64;
  }
}

size_t AddedTokens::filter_index(uint64_t head) const {
  return static_cast<size_t>((head & head_mask_) * 0x9E3779B97F4A7C15u >> (64 - kFilterBits));
}

size_t AddedTokens::next_candidate(std::string_view text, size_t from) const {
  if (shared_first_) return std::min(text.find(*shared_first_, from), text.size());
  // Only the lowest bit of the result counts, so that several can be joined before it is tested.
  const auto probe = [&](uint64_t head) {
    const size_t bit = filter_index(head);
    return filter_[bit / 64] >> bit % 64;
  };
  const auto probe_at = [&](size_t at) { return probe(load8(text.data() + at)); };
  for (; from + 11 <= text.size(); from += 4) {
    if (((probe_at(from) | probe_at(from + 1) | probe_at(from + 2) | probe_at(from + 3)) & 1) == 0)
      continue;
    while ((probe_at(from) & 1) == 0) ++from;
    return from;
  }
  while (from < text.size() && (probe(head_of(text.substr(from))) & 1) == 0) ++from;
  return from;
}

void AddedTokens::find(std::string_view text, Recognize recognize,
                       std::vector<Found>& found) const {
  found.clear();
  if (!trie_ || recognize == Recognize::kNone ||
      (recognize == Recognize::kOrdinary && !has_ordinary_))
    return;
  // Greedy matching that steps over unmatched bytes is leftmost-longest search.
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
  const size_t taken = found.empty() ? 0 : found.back().end;
  while (token.lstrip && begin > taken && follows(CharClass::kSpace))
    begin -= char_before(text, begin).size;
  // Whitespace that the last token stripped is not read again.
  if (token.rstrip) end = std::max(end, taken);
  while (token.rstrip && precedes(CharClass::kSpace)) end += char_at(text, end).size;
  // As in the Rust backend, one that strips leftwards is dropped if that leaves it no text.
  if (token.lstrip && end <= taken) return;
  found.push_back({token.id, begin, end});
}

bool AddedTokens::can_cut(std::string_view left, std::string_view right,
                          bool between_tokens) const {
  // A match that is turned down hides those that start inside it, so it may not be cut either.
  const bool can_hide = flagged_first_.any() || (has_ordinary_ && has_special_);
  if (!trie_ || (between_tokens && !can_hide)) return true;
  const uint8_t last = byte_at(left, left.size() - 1), first = byte_at(right, 0);
  if (trie_->joins(last, first) || flagged_last_[last] || flagged_first_[first]) return false;
  return flagged_first_.none() ||
         (*classes_)[char_before(left, left.size()).code] != CharClass::kSpace;
}

}  // namespace hf_trie
