// Implements the pricing of candidates, in blocks of units that fit in the CPU cache.
#include "pricer.hpp"

#include <stdexcept>

#include "utf8.hpp"

namespace hf_trie {
namespace {

// Units are priced in blocks of about this many bytes, so that a block's arrays stay in the cache.
constexpr size_t kBlockBytes = 4096;

// Returns the size of the longest key that `text` starts with, or 1 if there is none.
size_t longest_match(const Trie& trie, std::string_view text) {
  const node::Bits* const nodes = trie.nodes();
  uint32_t slot = byte_at(text, 0);
  size_t at = 1;
  while (at < text.size() && node::descend(nodes, slot, byte_at(text, at))) ++at;
  return at - node::overshoot(node::match(nodes[slot]));
}

// Holds a candidate's running value beside the fields that pricing reads, so that one cache miss
// loads them all.
struct Tally {
  int64_t value;
  uint32_t parent;
  uint8_t size;
  // This is the size of the candidate's longest proper prefix that is chosen, or 0 if none is.
  uint8_t shorter_size;
};

}  // namespace

Pricer::Pricer(const Trie& fixed, const Units& units, const uint8_t* costs, const uint32_t* longest,
               std::vector<Candidate> candidates, bool whole_words, Poller& poller)
    : bounds_(units.bounds, units.bounds + units.count + 1),
      candidates_(std::move(candidates)),
      whole_words_(whole_words) {
  bool is_valid = !candidates_.empty() && candidates_[0].size == 0 && candidates_[0].parent == 0;
  for (size_t number = 1; is_valid && number < size(); ++number) {
    const Candidate each = candidates_[number];
    is_valid = each.parent < number && candidates_[each.parent].size < each.size;
  }
  ByteInfo* const infos = byte_infos_.room_for(units.text.size());
  for (size_t unit = 0; is_valid && unit < units.count; ++unit) {
    const size_t end = bounds_[unit + 1];
    poller.count_work(end - bounds_[unit]);
    for (size_t at = bounds_[unit]; at < end; ++at) {
      const size_t fixed_size = longest_match(fixed, {units.text.data() + at, end - at});
      infos[at] = {longest[at], static_cast<uint16_t>(fixed_size), costs[at]};
      is_valid = is_valid && longest[at] < size() && at + candidates_[longest[at]].size < end;
    }
  }
  if (!is_valid) throw std::invalid_argument("the candidates are not those of the units");
}

Buffer<int64_t> Pricer::price(const uint8_t* is_chosen, const int64_t* weights, size_t first,
                              size_t last, bool counts_uses, Poller& poller) const {
  Buffer<Tally> tally_buffer;
  // For each candidate, this holds the size of the longest chosen one among itself and its
  // prefixes.
  Buffer<uint8_t> chosen_size_buffer;
  Tally* const tallies = tally_buffer.room_for(size());
  uint8_t* const chosen_sizes = chosen_size_buffer.room_for(size());
  chosen_sizes[0] = 0;
  for (size_t number = 0; number < size(); ++number) {
    const Candidate each = candidates_[number];
    const uint8_t shorter = chosen_sizes[each.parent];
    tallies[number] = {0, each.parent, each.size, shorter};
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
    const ByteInfo* const infos = byte_infos_.data() + offset;
    poller.count_work(bytes);

    // `sizes[at]` is the size of the greedy match at `at`, and `cost_from[at]` is the cost of the
    // greedy tokens from there to the end of the block.
    uint16_t* const sizes = size_buffer.room_for(bytes);
    int32_t* const cost_from = cost_buffer.room_for(bytes + 1);
    for (size_t at = 0; at < bytes; ++at) {
      sizes[at] = std::max<uint16_t>(infos[at].fixed_size, chosen_sizes[infos[at].longest]);
    }
    cost_from[bytes] = 0;
    for (size_t at = bytes; at-- > 0;) cost_from[at] = infos[at].cost + cost_from[at + sizes[at]];

    // The tokens are listed before they are priced, so that the loads of their tallies overlap. A
    // token at whose start there is no candidate is left out.
    Token* const tokens = token_buffer.room_for(bytes);
    size_t count = 0;
    for (uint32_t at = 0, unit = static_cast<uint32_t>(first); at < bytes; at += sizes[at]) {
      unit += at + offset >= bounds_[unit + 1];
      tokens[count] = {at, unit, infos[at].longest};
      count += infos[at].longest != 0;
      prefetch(tallies + infos[at].longest, 0);
    }

    // Each token visits the candidates at its start, from the longest down to the size of its own
    // match. A longer candidate earns what taking it would save, and the matched candidate earns
    // what losing it would cost. In each round every token visits one candidate. The flags are
    // multiplied in, because a branch on them could not be predicted.
    while (count != 0) {
      const size_t waiting = std::exchange(count, 0);
      for (size_t i = 0; i < waiting; ++i) {
        const auto [start, unit, candidate] = tokens[i];
        Tally& tally = tallies[candidate];
        const uint32_t size = sizes[start], fixed_size = infos[start].fixed_size;
        const uint32_t is_longer = tally.size > size;
        const uint32_t is_taken = (tally.size == size) & (size != fixed_size);
        const uint32_t shorter = std::max<uint32_t>(tally.shorter_size, fixed_size);
        const uint32_t size_without = size - is_taken * (size - shorter);
        int32_t saved = cost_from[start + size_without] - cost_from[start + tally.size];
        saved *= static_cast<int32_t>(is_longer | is_taken);
        if (counts_uses) saved = static_cast<int32_t>(is_taken);
        if (whole_words_ && infos[start + tally.size].cost > 1) saved = std::min(saved, 0);
        tally.value += weights[unit] * saved;
        tokens[count] = {start, unit, tally.parent};
        count += is_longer & (tally.parent != 0);
        prefetch(tallies + is_longer * tally.parent, 0);
      }
    }
  }

  Buffer<int64_t> values;
  int64_t* const out = values.room_for(size());
  for (size_t number = 0; number < size(); ++number) out[number] = tallies[number].value;
  values.end_at(out + size());
  return values;
}

}  // namespace hf_trie
