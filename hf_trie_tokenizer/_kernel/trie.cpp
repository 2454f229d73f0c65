// Builds the double array and the failure links of a `Trie`.
#include "trie.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <numeric>
#include <stdexcept>

#include "utf8.hpp"

namespace hf_trie {
namespace {

// XOR with a byte changes only the low eight bits, so all children of a node lie in one block.
constexpr uint32_t kBlock = 256;
// Leaves have this base, which points into the root's block, where no label can agree with it. No
// parent is given the first base of a block either: an empty slot is labelled with the low byte of
// its own index, which only that base would accept.
constexpr uint32_t kLeafBase = 1;

constexpr node::Bits pack(uint8_t label, uint32_t base, uint32_t match) {
  return label | node::Bits{base} << 8 | node::Bits{match} << 32;
}

// Allocates slots for the children of a node, by first fit over the newest few blocks.
class SlotAllocator {
 public:
  uint32_t size() const { return size_; }

  // Returns an unused base for which the slot `base ^ label` is free for each label, and takes
  // those slots.
  uint32_t claim_base(const std::vector<uint8_t>& labels) {
    for (auto block = open_.begin(); block != open_.end();) {
      if (const uint32_t base = block->claim(labels)) return base;
      const bool is_exhausted = block->free.empty() || labels.size() == 1;
      block = is_exhausted ? open_.erase(block) : block + 1;
    }
    if (size_ == node::kMaxSlots) throw std::length_error("the pieces do not fit in one trie");
    if (open_.size() == kOpenBlocks) open_.erase(open_.begin());
    open_.emplace_back(size_);
    size_ += kBlock;
    return open_.back().claim(labels);
  }

 private:
  static constexpr size_t kOpenBlocks = 8;

  struct Block {
    explicit Block(uint32_t first_slot) : start(first_slot), free(kBlock) {
      std::iota(free.rbegin(), free.rend(), uint8_t{0});
      taken_bases.set(0);
    }

    // Takes a base and the slots for the labels in this block. Returns the base, or 0 if they do
    // not fit.
    uint32_t claim(const std::vector<uint8_t>& labels) {
      if (labels.size() > free.size()) return 0;
      for (auto slot = free.rbegin(); slot != free.rend(); ++slot) {
        const uint32_t base = *slot ^ labels[0];
        const auto is_taken = [&](uint8_t label) { return taken_slots[base ^ label]; };
        if (taken_bases[base] || std::any_of(labels.begin() + 1, labels.end(), is_taken)) continue;
        taken_bases.set(base);
        for (const uint8_t label : labels) {
          taken_slots.set(base ^ label);
          free.erase(std::find(free.rbegin(), free.rend(), base ^ label).base() - 1);
        }
        return start + base;
      }
      return 0;
    }

    uint32_t start;
    std::vector<uint8_t> free;
    std::bitset<kBlock> taken_slots, taken_bases;
  };

  std::vector<Block> open_;
  uint32_t size_ = kBlock;
};

}  // namespace

class TrieBuilder {
 public:
  TrieBuilder(Trie& trie, const std::vector<std::string_view>& keys) : trie_(trie), keys_(keys) {}

  void build() {
    measure_keys();
    choose_separator();
    grow(kBlock);
    const uint32_t no_key = static_cast<uint32_t>(trie_.unmatched());
    for (uint32_t byte = 0; byte < kBlock; ++byte) {
      const bool separates = trie_.separator_ == static_cast<char>(byte);
      trie_.nodes_[byte] = pack(static_cast<uint8_t>(byte), kLeafBase, no_key + separates);
    }
    sort_by_next_byte(0, static_cast<uint32_t>(order_.size()), 0);
    add_children(0, 0, no_key, 0);
    for (const uint32_t entry : placing_order()) add_path(keys_[entry % node::kMaxIds]);
    link_failures();
    trie_.nodes_.shrink_to_fit();
    trie_.pops_.shrink_to_fit();
  }

 private:
  // Holds a node's parent, and the range of `order_` with the longer keys that pass through the
  // node. The node's children are made from that range.
  struct PendingKeys {
    uint32_t parent, first, last;
  };

  // Records the length of each key, and the pairs of adjacent bytes in it.
  void measure_keys() {
    if (keys_.size() + 1 >= node::kMaxIds) throw std::length_error("too many ids for one trie");
    trie_.joined_.resize(kBlock * kBlock);
    trie_.lengths_.reserve(keys_.size() + 2);
    for (const std::string_view key : keys_) {
      if (key.size() > node::kMaxKeyBytes) throw std::length_error("a piece is too long");
      if (!key.empty()) order_.push_back(static_cast<uint32_t>(trie_.lengths_.size()));
      trie_.lengths_.push_back(static_cast<uint16_t>(key.size()));
      for (size_t i = 1; i < key.size(); ++i) {
        trie_.joined_[size_t{byte_at(key, i - 1)} << 8 | byte_at(key, i)] = true;
      }
    }
    // The ids `unmatched()` and `unmatched() + 1` each stand for one byte.
    trie_.lengths_.insert(trie_.lengths_.end(), {1, 1});
  }

  // Chooses a byte that occurs in no key of two or more bytes. Only the bytes from 0xF5 on are
  // tried, because they never occur in UTF-8.
  void choose_separator() {
    for (size_t byte = 0xF5; byte < kBlock; ++byte) {
      bool joins = false;
      for (size_t other = 0; other < kBlock; ++other) {
        joins |= trie_.joined_[byte << 8 | other] || trie_.joined_[other << 8 | byte];
      }
      if (!joins) trie_.separator_ = static_cast<char>(byte);
    }
  }

  // Returns the ids in the order in which their nodes are placed, each with a sort key above its
  // low 22 bits. Nodes that are used together should share cache lines. A text keeps to a few
  // scripts, which a key's highest byte tells apart, and vocabularies list frequent pieces first,
  // so the order is by script and then by id.
  std::vector<uint32_t> placing_order() const {
    std::vector<uint32_t> order(keys_.size());
    for (uint32_t id = 0; id < order.size(); ++id) {
      uint32_t script = 0xBF;
      for (const char byte : keys_[id])
        script = std::max<uint32_t>(script, static_cast<uint8_t>(byte));
      order[id] = script * node::kMaxIds + id;
    }
    std::sort(order.begin(), order.end());
    return order;
  }

  // Extends the array to `size` slots, all of them empty.
  void grow(uint32_t size) {
    while (trie_.nodes_.size() < size) {
      trie_.nodes_.push_back(pack(static_cast<uint8_t>(trie_.nodes_.size()), kLeafBase, 0));
    }
    pending_.resize(size);
  }

  // Makes the children of each node on the key's path that has none yet.
  void add_path(std::string_view key) {
    uint32_t base = 0;
    for (size_t depth = 1; depth < key.size(); ++depth) {
      const uint32_t slot = base ^ byte_at(key, depth - 1);
      if (node::base(trie_.nodes_[slot]) == kLeafBase) {
        sort_by_next_byte(pending_[slot].first, pending_[slot].last, depth);
        const uint32_t claimed = slots_.claim_base(labels_);
        grow(slots_.size());
        const node::Bits leaf = trie_.nodes_[slot];
        trie_.nodes_[slot] = pack(node::label(leaf), claimed, node::match(leaf));
        // Adding `kMaxIds` to a match raises its overshoot by one.
        add_children(slot, claimed, node::match(leaf) + node::kMaxIds, depth);
      }
      base = node::base(trie_.nodes_[slot]);
    }
  }

  // Sorts a range of `order_` by each key's byte at `depth`, and describes the resulting groups in
  // `labels_` and `group_starts_`. The keys that end with that byte come first in their group, in
  // order of id.
  void sort_by_next_byte(uint32_t first, uint32_t last, size_t depth) {
    for (uint32_t i = first; i < last; ++i) {
      const uint32_t id = order_[i] % node::kMaxIds;
      const uint32_t rank =
          uint32_t{byte_at(keys_[id], depth)} << 1 | (keys_[id].size() > depth + 1);
      order_[i] = rank * node::kMaxIds + id;
    }
    std::sort(order_.begin() + first, order_.begin() + last);
    labels_.clear();
    group_starts_.clear();
    for (uint32_t i = first; i < last; ++i) {
      const auto label = static_cast<uint8_t>(order_[i] / node::kMaxIds >> 1);
      if (!labels_.empty() && label == labels_.back()) continue;
      labels_.push_back(label);
      group_starts_.push_back(i);
    }
    group_starts_.push_back(last);
  }

  // Writes a node for each group that `sort_by_next_byte` found. A node at which no key ends gets
  // `inherited_match`, which is its parent's match with one more byte of overshoot.
  void add_children(uint32_t parent, uint32_t base, uint32_t inherited_match, size_t depth) {
    if (by_depth_.size() <= depth) by_depth_.resize(depth + 1);
    for (size_t group = 0; group < labels_.size(); ++group) {
      uint32_t first = group_starts_[group], match = inherited_match;
      const uint32_t last = group_starts_[group + 1], slot = base ^ labels_[group];
      for (; first < last && (order_[first] & node::kMaxIds) == 0; ++first) {
        match = order_[first] % node::kMaxIds;
      }
      trie_.nodes_[slot] = pack(labels_[group], kLeafBase, match);
      pending_[slot] = {parent, first, last};
      if (node::overshoot(match) != 0) by_depth_[depth].push_back(slot);
    }
  }

  // Computes the failure link of each node that ends no key. As in Aho-Corasick, a node's link
  // follows from its parent's, so the nodes are visited by increasing depth.
  void link_failures() {
    const std::vector<node::Bits>& nodes = trie_.nodes_;
    const auto ends_key = [&](uint32_t slot) {
      return node::overshoot(node::match(nodes[slot])) == 0;
    };
    trie_.failures_.resize(nodes.size());
    trie_.pops_.resize(1);
    for (const std::vector<uint32_t>& level : by_depth_) {
      for (const uint32_t slot : level) {
        const uint8_t byte = node::label(nodes[slot]);
        uint32_t from = pending_[slot].parent;
        Trie::Failure link{byte, trie_.failures_[from].last_pop};
        auto pop = [&](Id id) {
          trie_.pops_.push_back({id, link.last_pop});
          link.last_pop = static_cast<uint32_t>(trie_.pops_.size() - 1);
        };
        while (!ends_key(from)) {
          from = trie_.failures_[from].resume;
          if (uint32_t child = from; node::descend(nodes.data(), child, byte)) {
            link.resume = child;
            break;
          }
          pop(node::id(node::match(nodes[from])));
          trie_.emit_pops(trie_.failures_[from].last_pop, pop);
        }
        trie_.failures_[slot] = link;
      }
    }
  }

  Trie& trie_;
  const std::vector<std::string_view>& keys_;
  SlotAllocator slots_;
  std::vector<PendingKeys> pending_;
  // Each entry has a key's id in its low 22 bits, and above them the rank that it was last sorted
  // by.
  std::vector<uint32_t> order_;
  std::vector<uint8_t> labels_;
  std::vector<uint32_t> group_starts_;
  // For each depth, this lists the nodes that need a failure link.
  std::vector<std::vector<uint32_t>> by_depth_;
};

Trie::Trie(const std::vector<std::string_view>& keys) { TrieBuilder(*this, keys).build(); }

}  // namespace hf_trie
