// Grows the trie of frequent substrings. The occurrences of a string are partitioned by the
// character that follows them, which gives the string's children and their occurrences. The search
// is depth first, so that the occurrences at hand soon fit in the CPU cache.
#include "substrings.hpp"

#include <functional>

#include "utf8.hpp"

namespace hf_trie {
namespace {

// These values replace a unit's document number, as in `core/plan.py`. The first says that the unit
// occurs in several documents. With the second, each occurrence of a string in the unit counts as a
// document of its own.
constexpr int64_t kSeveralDocuments = -1, kAnyDocument = -2;
constexpr size_t kLookAhead = 32;

// Orders strings by weight, and on a tie prefers the shorter. A higher rank is better, and a child
// always ranks below its parent, so a subtree can be pruned at its root.
uint64_t rank_of(int64_t weight, size_t size) {
  return static_cast<uint64_t>(weight) << 8 | (255 - size);
}

class Finder {
 public:
  Finder(const Units& units, const int64_t* documents, size_t max_count, size_t max_characters,
         Poller& poller)
      : units_(units), max_count_(max_count), max_characters_(max_characters), poller_(poller) {
    for (size_t unit = 0; unit < units.count; ++unit)
      unit_infos_.push({units.weights[unit], documents[unit]});
    child_by_code_.repeat(0, kCodePoints);
    longest_.repeat(0, units.text.size());
    nodes_.push({});
  }

  Substrings find(const uint8_t* can_start) {
    const auto every_start = [&](auto visit) {
      for (uint32_t unit = 0; unit < units_.count; ++unit) {
        const auto end = static_cast<uint32_t>(units_.bounds[unit + 1]);
        for (auto at = static_cast<uint32_t>(units_.bounds[unit]); at < end;) {
          const Char first = char_at(units_.text, at);
          if (can_start[at]) visit(Occurrence{at, unit}, first.code);
          at += first.size;
        }
      }
    };
    every_start([&](Occurrence occurrence, char32_t code) { tally(occurrence, code); });
    Occurrence* const occurrences = occurrences_.room_for(choose_children(0, 0));
    every_start([&](Occurrence occurrence, char32_t code) {
      move_to_child(occurrence, code, 0, occurrences);
    });
    visit_children(0, 0, occurrences, 1);
    return collect_best();
  }

 private:
  struct Occurrence {
    uint32_t start, unit;
  };
  struct UnitInfo {
    int64_t weight, document;
  };
  // A node is a string that was visited. `start` is the offset of its first occurrence.
  struct Node {
    int64_t weight;
    uint32_t parent, start;
    char32_t last_code;
    uint8_t size;
    bool is_shared;
  };
  // A child is a string that extends the current node by one character, and may become a node.
  struct Child {
    int64_t weight, document;
    char32_t code;
    // Once all occurrences have been moved, the child's `count` occurrences end at the index `end`
    // among its parent's.
    uint32_t count, end;
    uint8_t size;
    bool is_shared, is_chosen;
  };

  // Counts an occurrence towards the child for the character `code`, and creates that child if it
  // is new.
  void tally(Occurrence occurrence, char32_t code) {
    const UnitInfo info = unit_infos_[occurrence.unit];
    uint32_t& number = child_by_code_[code];
    if (number == 0) {
      Child& added = children_.emplace_back();
      added.document = info.document;
      added.code = code;
      added.is_shared = info.document == kSeveralDocuments;
      number = static_cast<uint32_t>(children_.size());
    }
    Child& child = children_[number - 1];
    child.is_shared |=
        (info.document != child.document) | ((info.document == kAnyDocument) & (child.count != 0));
    child.weight += info.weight;
    child.count += 1;
  }

  // Decides which of the children from the index `first` on are worth a visit, and assigns each a
  // range of occurrences. Returns the total number of occurrences of the chosen children.
  uint32_t choose_children(size_t first, size_t parent_size) {
    std::sort(children_.begin() + static_cast<ptrdiff_t>(first), children_.end(),
              [](const Child& left, const Child& right) { return left.code < right.code; });
    uint32_t occurrences = 0;
    for (size_t number = first; number < children_.size(); ++number) {
      Child& child = children_[number];
      child_by_code_[child.code] = static_cast<uint32_t>(number + 1);
      const size_t size =
          parent_size + 1 + (child.code >= 0x80) + (child.code >= 0x800) + (child.code >= 0x10000);
      child.size = static_cast<uint8_t>(size);
      child.is_chosen = !is_surrogate(child.code) && (child.is_shared || parent_size == 0) &&
                        size <= Substrings::kMaxBytes && rank_of(child.weight, size) > cutoff_;
      child.end = occurrences;
      if (child.is_chosen) occurrences += child.count;
    }
    return occurrences;
  }

  // Moves an occurrence into the range of its child. If that child was not chosen, the parent is
  // the longest string that starts there.
  void move_to_child(Occurrence occurrence, char32_t code, uint32_t parent,
                     Occurrence* occurrences) {
    Child& child = children_[child_by_code_[code] - 1];
    if (child.is_chosen) {
      occurrences[child.end++] = occurrence;
    } else {
      longest_[occurrence.start] = parent;
    }
  }

  // Finds and visits the children of a node that has `characters` characters and `count`
  // occurrences.
  void expand(uint32_t node, Occurrence* occurrences, size_t count, size_t characters) {
    poller_.count_work(count);
    if (characters == max_characters_) return set_longest(node, occurrences, count);
    const size_t size = nodes_[node].size, first = children_.size();
    char32_t* const codes = codes_.room_for(count);
    const auto load = [&](Occurrence occurrence) {
      prefetch(units_.text.data(), occurrence.start + size);
      prefetch(&unit_infos_[occurrence.unit], 0);
    };
    std::for_each_n(occurrences, std::min(count, kLookAhead), load);
    for (size_t i = 0; i < count; ++i) {
      if (i + kLookAhead < count) load(occurrences[i + kLookAhead]);
      tally(occurrences[i], codes[i] = char_at(units_.text, occurrences[i].start + size).code);
    }
    choose_children(first, size);
    if (Child& last = children_.back(); last.count == count && last.is_chosen) {
      // An only child has all of its parent's occurrences, so none needs to move.
      last.end = last.count;
    } else {
      Occurrence* const copy = copy_.room_for(count);
      std::copy_n(occurrences, count, copy);
      for (size_t i = 0; i < count; ++i) move_to_child(copy[i], codes[i], node, occurrences);
    }
    visit_children(node, first, occurrences, characters + 1);
  }

  // Makes a node of each chosen child from the index `first` on, expands it, and then pops the
  // children from the stack.
  void visit_children(uint32_t parent, size_t first, Occurrence* occurrences, size_t characters) {
    const size_t last = children_.size();
    for (size_t number = first; number < last; ++number) child_by_code_[children_[number].code] = 0;
    for (size_t number = first; number < last; ++number) {
      const Child child = children_[number];
      if (!child.is_chosen) continue;
      Occurrence* const own = occurrences + child.end - child.count;
      ranks_.push_back(rank_of(child.weight, child.size));
      if (ranks_.size() > max_count_ + max_count_ / 4) raise_cutoff();
      nodes_.push({child.weight, parent, own->start, child.code, child.size, child.is_shared});
      expand(static_cast<uint32_t>(nodes_.size() - 1), own, child.count, characters);
    }
    children_.resize(first);
  }

  void set_longest(uint32_t node, const Occurrence* occurrences, size_t count) {
    for (size_t i = 0; i < count; ++i) longest_[occurrences[i].start] = node;
  }

  // Keeps the best `max_count_` ranks, and makes the lowest of them the cutoff. A later string must
  // exceed the cutoff, because it would lose a tie.
  void raise_cutoff() {
    const auto last = ranks_.begin() + static_cast<ptrdiff_t>(max_count_ - 1);
    std::nth_element(ranks_.begin(), last, ranks_.end(), std::greater<>());
    cutoff_ = *last;
    ranks_.resize(max_count_);
  }

  // Returns the nodes that make the final cutoff, renumbered consecutively.
  Substrings collect_best() {
    if (ranks_.size() > max_count_) raise_cutoff();
    auto ties = std::count(ranks_.begin(), ranks_.end(), cutoff_);
    const size_t count = ranks_.size() + 1;
    Substrings found;
    found.columns.repeat(0, Substrings::kColumns * count);
    // A node that is left out maps to the new number of its nearest ancestor that is kept.
    std::vector<uint32_t> numbers(nodes_.size());
    for (uint32_t old = 1, kept = 0; old < nodes_.size(); ++old) {
      const Node node = nodes_[old];
      const uint64_t rank = rank_of(node.weight, node.size);
      numbers[old] = numbers[node.parent];
      if (rank < cutoff_ || (rank == cutoff_ && ties-- <= 0)) continue;
      numbers[old] = ++kept;
      const int64_t row[] = {numbers[node.parent], node.start,  node.size,
                             node.last_code,       node.weight, node.is_shared};
      for (size_t column = 0; column < Substrings::kColumns; ++column)
        found.columns[column * count + kept] = row[column];
    }
    for (uint32_t& node : longest_) node = numbers[node];
    found.longest = std::move(longest_);
    return found;
  }

  const Units units_;
  const size_t max_count_, max_characters_;
  Poller& poller_;
  Buffer<UnitInfo> unit_infos_;
  Buffer<Occurrence> occurrences_, copy_;
  Buffer<char32_t> codes_;
  Buffer<uint32_t> longest_;
  Buffer<Node> nodes_;
  // This stack holds the children of each node on the current path.
  std::vector<Child> children_;
  // For each code point, this holds one more than its child's index in `children_`, or 0 if it has
  // no child.
  Buffer<uint32_t> child_by_code_;
  std::vector<uint64_t> ranks_;
  uint64_t cutoff_ = 0;
};

}  // namespace

Substrings find_substrings(const Units& units, const int64_t* documents, const uint8_t* can_start,
                           size_t max_count, size_t max_characters, Poller& poller) {
  if (max_count == 0 || max_characters == 0)
    throw std::invalid_argument("no substrings are asked for");
  return Finder(units, documents, max_count, max_characters, poller).find(can_start);
}

}  // namespace hf_trie
