// A byte trie in a double array, with the failure links that make greedy matching linear.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace hf_trie {

using Id = int32_t;

// One node in 64 bits, from the low end: label (8), base (24), id (22), overshoot (10).
//
// The child of `node` by `byte` is in slot `base(node) ^ byte`, if that slot's label is `byte`.
// No two parents share a base, so the label alone proves the edge. Slots 0 to 255 are the root's
// children. All of them exist and end a key, so a match never fails and the root needs no node.
namespace node {
using Bits = uint64_t;
constexpr uint32_t kMaxSlots = 1u << 24;
constexpr uint32_t kMaxIds = 1u << 22;
constexpr size_t kMaxKeyBytes = 1024;

constexpr uint8_t label(Bits bits) { return static_cast<uint8_t>(bits); }
constexpr uint32_t base(Bits bits) { return static_cast<uint32_t>(bits) >> 8; }
// The longest key that the node's path starts with, and how far past that key the node is.
constexpr uint32_t match(Bits bits) { return static_cast<uint32_t>(bits >> 32); }
constexpr Id id(uint32_t match) { return static_cast<Id>(match & (kMaxIds - 1)); }
constexpr uint32_t overshoot(uint32_t match) { return match / kMaxIds; }
}  // namespace node

class Trie {
 public:
  // A key's id is its index. Empty keys are left out, and of equal keys the last wins.
  explicit Trie(const std::vector<std::string_view>& keys);

  // A byte that starts no key is matched as this id, or as the next if it is the separator.
  Id unmatched() const { return static_cast<Id>(lengths_.size() - 2); }
  // A byte that no text has and no token spans, if there is one, and its id, which is its alone.
  std::optional<char> separator() const { return separator_; }
  Id separator_id() const {
    return node::id(node::match(nodes_[static_cast<uint8_t>(*separator_)]));
  }
  size_t length(Id id) const { return lengths_[static_cast<size_t>(id)]; }
  const node::Bits* nodes() const { return nodes_.data(); }
  size_t size() const { return nodes_.size(); }
  // Whether some key holds these two bytes side by side.
  bool joins(uint8_t left, uint8_t right) const { return joined_[size_t{left} << 8 | right]; }

  // Calls `emit(id)` for each greedy match from `at`, reading no byte twice (LinMaxMatch, arXiv
  // 2012.15524). Whenever no match is under way, `stop(at)` may end the scan; returns that place.
  template <class Emit, class Stop>
  const uint8_t* scan(const uint8_t* at, const uint8_t* end, Emit emit, Stop stop) const {
    const node::Bits* const nodes = nodes_.data();
    while (at < end && !stop(at)) {
      uint32_t slot = *at++;
      for (;;) {
        for (; at < end; ++at) {
          const uint32_t child = node::base(nodes[slot]) ^ *at;
          if (node::label(nodes[child]) != *at) break;
          slot = child;
        }
        const uint32_t match = node::match(nodes[slot]);
        emit(node::id(match));
        if (node::overshoot(match) == 0) break;
        const Failure failure = failures_[slot];
        if (failure.last_pop != 0) emit_pops(failure.last_pop, emit);
        slot = failure.resume;
      }
    }
    return at;
  }

 private:
  friend class TrieBuilder;

  // For a node that ends no key: after its own match come these pops, and the bytes left over
  // lead to the slot `resume`.
  struct Failure {
    uint32_t resume;
    uint32_t last_pop;
  };
  // A list linked backwards, so that a child shares its parent's. Index 0 is the empty list.
  struct Pop {
    Id id;
    uint32_t previous;
  };

  template <class Emit>
  void emit_pops(uint32_t last, Emit& emit) const {
    Id reversed[node::kMaxKeyBytes];
    size_t count = 0;
    for (; last != 0; last = pops_[last].previous) reversed[count++] = pops_[last].id;
    while (count != 0) emit(reversed[--count]);
  }

  std::vector<node::Bits> nodes_;
  std::vector<Failure> failures_;
  std::vector<Pop> pops_;
  std::vector<uint16_t> lengths_;
  std::vector<bool> joined_;
  std::optional<char> separator_;
};

}  // namespace hf_trie
