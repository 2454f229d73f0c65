#include "pricer.hpp"

#include <stdexcept>

#include "utf8.hpp"

namespace hf_trie {
namespace {

constexpr size_t kBlockBytes = 4096;  // So many are priced together, with all of it in the cache.

size_t longest_match(const Trie& trie, std::string_view text) {
  const node::Bits* const nodes = trie.nodes();
  node::Bits last = nodes[byte_at(text, 0)];
  size_t at = 1;
  for (; at < text.size(); ++at) {
    const node::Bits child = nodes[node::base(last) ^ byte_at(text, at)];
    if (node::label(child) != byte_at(text, at)) break;
    last = child;
  }
  return at - node::overshoot(node::match(last));
}

struct Account {
  int64_t value;
  uint32_t parent;
  uint8_t size;
  uint8_t shorter_size;  // That of the longest chosen candidate that it starts with, or else 0.
};

}  // namespace

Pricer::Pricer(const Trie& fixed, const Units& units, const uint8_t* costs, const uint32_t* longest,
               std::vector<Candidate> candidates, bool whole_words, Watch& watch)
    : bounds_(units.bounds, units.bounds + units.count + 1),
      candidates_(std::move(candidates)),
      whole_words_(whole_words) {
  bool is_sound = !candidates_.empty() && candidates_[0].size == 0 && candidates_[0].parent == 0;
  for (size_t number = 1; is_sound && number < size(); ++number) {
    const Candidate each = candidates_[number];
    is_sound = each.parent < number && candidates_[each.parent].size < each.size;
  }
  Place* const places = places_.room_for(units.text.size());
  for (size_t unit = 0; is_sound && unit < units.count; ++unit) {
    const size_t end = bounds_[unit + 1];
    watch.passed(end - bounds_[unit]);
    for (size_t at = bounds_[unit]; at < end; ++at) {
      const size_t fixed_size = longest_match(fixed, {units.text.data() + at, end - at});
      places[at] = {longest[at], static_cast<uint16_t>(fixed_size), costs[at]};
      is_sound = is_sound && longest[at] < size() && at + candidates_[longest[at]].size < end;
    }
  }
  if (!is_sound) throw std::invalid_argument("the candidates are not those of the units");
}

Buffer<int64_t> Pricer::price(const uint8_t* is_chosen, const int64_t* weights, size_t first,
                              size_t last, bool counts_uses, Watch& watch) const {
  Buffer<Account> account_buffer;
  // For each candidate, this has the size of the longest chosen one among it and its prefixes.
  Buffer<uint8_t> chosen_size_buffer;
  Account* const accounts = account_buffer.room_for(size());
  uint8_t* const chosen_sizes = chosen_size_buffer.room_for(size());
  chosen_sizes[0] = 0;
  for (size_t number = 0; number < size(); ++number) {
    const Candidate each = candidates_[number];
    const uint8_t shorter = chosen_sizes[each.parent];
    accounts[number] = {0, each.parent, each.size, shorter};
    chosen_sizes[number] = is_chosen[number] ? each.size : shorter;
  }

  struct Token {
    uint32_t start, unit, candidate;
  };
  Buffer<uint16_t> size_buffer;
  Buffer<int32_t> cost_buffer;
  Buffer<Token> token_buffer;
  for (size_t block_end = first; first < last; first = block_end) {
    const uint32_t offset = bounds_[first];
    while (block_end < last && bounds_[block_end] - offset < kBlockBytes) ++block_end;
    const uint32_t bytes = bounds_[block_end] - offset;
    const Place* const places = places_.data() + offset;
    watch.passed(bytes);

    // For each place: the size of the match there, and the cost of all tokens from there on.
    uint16_t* const sizes = size_buffer.room_for(bytes);
    int32_t* const cost_from = cost_buffer.room_for(bytes + 1);
    for (size_t at = 0; at < bytes; ++at) {
      sizes[at] = std::max<uint16_t>(places[at].fixed_size, chosen_sizes[places[at].longest]);
    }
    cost_from[bytes] = 0;
    for (size_t at = bytes; at-- > 0;) cost_from[at] = places[at].cost + cost_from[at + sizes[at]];

    // The tokens are listed first, so that their accounts are loaded side by side.
    Token* const tokens = token_buffer.room_for(bytes);
    size_t count = 0;
    for (uint32_t at = 0, unit = static_cast<uint32_t>(first); at < bytes; at += sizes[at]) {
      unit += at + offset >= bounds_[unit + 1];
      tokens[count] = {at, unit, places[at].longest};
      count += places[at].longest != 0;
      prefetch(accounts + places[at].longest, 0);
    }

    // Each token goes through its candidates, from the longest down to its own piece. All tokens
    // take one step at a time, and without a branch, which could not be predicted.
    while (count != 0) {
      const size_t waiting = std::exchange(count, 0);
      for (size_t i = 0; i < waiting; ++i) {
        const auto [start, unit, candidate] = tokens[i];
        Account& account = accounts[candidate];
        const uint32_t size = sizes[start], fixed_size = places[start].fixed_size;
        const uint32_t is_longer = account.size > size;
        const uint32_t is_taken = (account.size == size) & (size != fixed_size);
        const uint32_t shorter = std::max<uint32_t>(account.shorter_size, fixed_size);
        const uint32_t size_without = size - is_taken * (size - shorter);
        int32_t saved = cost_from[start + size_without] - cost_from[start + account.size];
        saved *= static_cast<int32_t>(is_longer | is_taken);
        if (counts_uses) saved = static_cast<int32_t>(is_taken);
        if (whole_words_ && places[start + account.size].cost > 1) saved = std::min(saved, 0);
        account.value += weights[unit] * saved;
        tokens[count] = {start, unit, account.parent};
        count += is_longer & (account.parent != 0);
        prefetch(accounts + is_longer * account.parent, 0);
      }
    }
  }

  Buffer<int64_t> values;
  int64_t* const out = values.room_for(size());
  for (size_t number = 0; number < size(); ++number) out[number] = accounts[number].value;
  values.end_at(out + size());
  return values;
}

}  // namespace hf_trie
