// Defines a byte trie in a double array, with failure links that make greedy matching take linear
// time.
//
// A key is a byte string in the trie. A slot is an index into the array of nodes, and a node's path
// is the string that leads to it from the root.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace hf_trie {

using Id = int32_t;

// A node is packed into 64 bits. Its fields, from the low end, are these:
//   label (8 bits): the last byte of the node's path.
//   base (24 bits): the number from which the slots of its children are computed.
//   id (22 bits): the longest key that is a prefix of the path.
//   overshoot (10 bits): how many bytes the path extends past that key. It is 0 if a key ends here.
//
// The child of a node for `byte` is in the slot `base ^ byte`, if that slot's label is `byte`. No
// two parents share a base, so the label alone proves the edge. Slots 0 to 255 are the root's
// children. All of them exist and have overshoot 0, so a match never fails, and the root needs no
// node.
namespace node {
using Bits = uint64_t;
constexpr uint32_t kMaxSlots = 1u << 24;
constexpr uint32_t kMaxIds = 1u << 22;
constexpr size_t kMaxKeyBytes = 1024;

constexpr uint8_t label(Bits bits) { return static_cast<uint8_t>(bits); }
constexpr uint32_t base(Bits bits) { return static_cast<uint32_t>(bits) >> 8; }
// Returns the id and the overshoot as one word, which the next two functions take apart.
constexpr uint32_t match(Bits bits) { return static_cast<uint32_t>(bits >> 32); }
constexpr Id id(uint32_t match) { return static_cast<Id>(match & (kMaxIds - 1)); }
constexpr uint32_t overshoot(uint32_t match) { return match / kMaxIds; }

// Moves `slot` to its child for `byte`, and returns true. If there is no such child, it leaves
// `slot` unchanged and returns false.
inline bool descend(const Bits* nodes, uint32_t& slot, uint8_t byte) {
  const uint32_t child = base(nodes[slot]) ^ byte;
  if (label(nodes[child]) != byte) return false;
  slot = child;
  return true;
}
}  // namespace node

class Trie {
 public:
  // A key's id is its index. Empty keys are left out, and among equal keys the last one is matched.
  explicit Trie(const std::vector<std::string_view>& keys);

  // Returns the id that a single byte is matched as where no key matches. The separator is matched
  // as the next id instead, unless it is a key.
  Id unmatched() const { return static_cast<Id>(lengths_.size() - 2); }
  // Returns a byte that is in no valid UTF-8 and that no token can span, if there is such a byte.
  // It is always a token by itself, with `separator_id()`, which no other text is matched as.
  std::optional<char> separator() const { return separator_; }
  Id separator_id() const {
    return node::id(node::match(nodes_[static_cast<uint8_t>(*separator_)]));
  }
  size_t length(Id id) const { return lengths_[static_cast<size_t>(id)]; }
  const node::Bits* nodes() const { return nodes_.data(); }
  size_t size() const { return nodes_.size(); }
  // Returns whether some key has these two bytes side by side. If none has, no token can span them.
  bool joins(uint8_t left, uint8_t right) const { return joined_[size_t{left} << 8 | right]; }

  // Calls `emit(id)` for each greedy match in [at, end), without ever moving back in the text
  // (LinMaxMatch, arXiv 2012.15524). At each token boundary where no byte has been read ahead, it
  // calls `stop(at)`, and ends if that returns true. Returns the boundary at which it ended.
  template <class Emit, class Stop>
  const uint8_t* scan(const uint8_t* at, const uint8_t* end, Emit emit, Stop stop) const {
    const node::Bits* const nodes = nodes_.data();
    while (at < end && !stop(at)) {
      uint32_t slot = *at++;
      for (;;) {
        while (at < end && node::descend(nodes, slot, *at)) ++at;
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

  // A failure link says what to do when matching cannot go on from a node that ends no key. The
  // node's own match is emitted first. The overshot bytes may hold more complete tokens, called
  // pops, which are emitted next. The bytes that remain are the path of the slot `resume`.
  struct Failure {
    uint32_t resume;
    uint32_t last_pop;
  };
  // Pops form lists that are linked backwards, so that a child can extend its parent's list. Index
  // 0 is the empty list.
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
  // This has a flag for each pair of bytes, which `joins` reads.
  std::vector<bool> joined_;
  std::optional<char> separator_;
};

}  // namespace hf_trie
