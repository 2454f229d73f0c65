// The places where a string starts are sorted by the character that follows it, which gives its
// children and their places. This goes depth first, so that the places soon fit in the cache.
#include "substrings.hpp"

#include <functional>

#include "utf8.hpp"

namespace hf_trie {
namespace {

// These stand in for a document's number, as in the reference.
constexpr int64_t kSeveralDocuments = -1, kAnyDocument = -2;
constexpr size_t kLookAhead = 32;

// A higher rank is better: by weight, and then by shortness. A child ranks below its parent.
uint64_t rank_of(int64_t weight, size_t size) {
  return static_cast<uint64_t>(weight) << 8 | (255 - size);
}

class Finder {
 public:
  Finder(const Units& units, const int64_t* documents, size_t most, size_t max_characters,
         Watch& watch)
      : units_(units), most_(most), max_characters_(max_characters), watch_(watch) {
    for (size_t unit = 0; unit < units.count; ++unit)
      facts_.push({units.weights[unit], documents[unit]});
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
          if (can_start[at]) visit(Place{at, unit}, first.code);
          at += first.size;
        }
      }
    };
    every_start([&](Place place, char32_t code) { tally(place, code); });
    Place* const places = places_.room_for(choose_children(0, 0));
    every_start([&](Place place, char32_t code) { move_to_child(place, code, 0, places); });
    visit_children(0, 0, places, 1);
    return best();
  }

 private:
  struct Place {
    uint32_t start, unit;
  };
  struct UnitFacts {
    int64_t weight, document;
  };
  struct Node {
    int64_t weight;
    uint32_t parent, start;
    char32_t last_code;
    uint8_t size;
    bool is_shared;
  };
  struct Child {
    int64_t weight, document;
    char32_t code;
    uint32_t count, end;  // Its places end at `end` among its parent's, once all have moved.
    uint8_t size;
    bool is_shared, is_chosen;
  };

  void tally(Place place, char32_t code) {
    const UnitFacts facts = facts_[place.unit];
    uint32_t& number = child_by_code_[code];
    if (number == 0) {
      Child& added = children_.emplace_back();
      added.document = facts.document;
      added.code = code;
      added.is_shared = facts.document == kSeveralDocuments;
      number = static_cast<uint32_t>(children_.size());
    }
    Child& child = children_[number - 1];
    child.is_shared |= (facts.document != child.document) |
                       ((facts.document == kAnyDocument) & (child.count != 0));
    child.weight += facts.weight;
    child.count += 1;
  }

  // Decides which of the children from `first` on are worth a visit. Returns their places in all.
  uint32_t choose_children(size_t first, size_t parent_size) {
    std::sort(children_.begin() + static_cast<ptrdiff_t>(first), children_.end(),
              [](const Child& left, const Child& right) { return left.code < right.code; });
    uint32_t places = 0;
    for (size_t number = first; number < children_.size(); ++number) {
      Child& child = children_[number];
      child_by_code_[child.code] = static_cast<uint32_t>(number + 1);
      const size_t size =
          parent_size + 1 + (child.code >= 0x80) + (child.code >= 0x800) + (child.code >= 0x10000);
      child.size = static_cast<uint8_t>(size);
      child.is_chosen = !is_surrogate(child.code) && (child.is_shared || parent_size == 0) &&
                        size <= Substrings::kMaxBytes && rank_of(child.weight, size) > cutoff_;
      child.end = places;
      if (child.is_chosen) places += child.count;
    }
    return places;
  }

  void move_to_child(Place place, char32_t code, uint32_t parent, Place* places) {
    Child& child = children_[child_by_code_[code] - 1];
    if (child.is_chosen) {
      places[child.end++] = place;
    } else {
      longest_[place.start] = parent;
    }
  }

  void expand(uint32_t node, Place* places, size_t count, size_t characters) {
    watch_.passed(count);
    if (characters == max_characters_) return end_at(node, places, count);
    const size_t size = nodes_[node].size, first = children_.size();
    char32_t* const codes = codes_.room_for(count);
    const auto load = [&](Place place) {
      prefetch(units_.text.data(), place.start + size);
      prefetch(&facts_[place.unit], 0);
    };
    std::for_each_n(places, std::min(count, kLookAhead), load);
    for (size_t i = 0; i < count; ++i) {
      if (i + kLookAhead < count) load(places[i + kLookAhead]);
      tally(places[i], codes[i] = char_at(units_.text, places[i].start + size).code);
    }
    choose_children(first, size);
    if (Child& last = children_.back(); last.count == count && last.is_chosen) {
      last.end = last.count;  // An only child has the places as they are.
    } else {
      Place* const copy = copy_.room_for(count);
      std::copy_n(places, count, copy);
      for (size_t i = 0; i < count; ++i) move_to_child(copy[i], codes[i], node, places);
    }
    visit_children(node, first, places, characters + 1);
  }

  void visit_children(uint32_t parent, size_t first, Place* places, size_t characters) {
    const size_t last = children_.size();
    for (size_t number = first; number < last; ++number) child_by_code_[children_[number].code] = 0;
    for (size_t number = first; number < last; ++number) {
      const Child child = children_[number];
      if (!child.is_chosen) continue;
      Place* const own = places + child.end - child.count;
      ranks_.push_back(rank_of(child.weight, child.size));
      if (ranks_.size() > most_ + most_ / 4) raise_cutoff();
      nodes_.push({child.weight, parent, own->start, child.code, child.size, child.is_shared});
      expand(static_cast<uint32_t>(nodes_.size() - 1), own, child.count, characters);
    }
    children_.resize(first);
  }

  void end_at(uint32_t node, const Place* places, size_t count) {
    for (size_t i = 0; i < count; ++i) longest_[places[i].start] = node;
  }

  // Keeps the `most_` best ranks. A later string must beat the last of them, as it would lose a
  // tie.
  void raise_cutoff() {
    const auto last = ranks_.begin() + static_cast<ptrdiff_t>(most_ - 1);
    std::nth_element(ranks_.begin(), last, ranks_.end(), std::greater<>());
    cutoff_ = *last;
    ranks_.resize(most_);
  }

  Substrings best() {
    if (ranks_.size() > most_) raise_cutoff();
    auto ties = std::count(ranks_.begin(), ranks_.end(), cutoff_);
    const size_t count = ranks_.size() + 1;
    Substrings found;
    found.columns.repeat(0, Substrings::kColumns * count);
    // A node that is left out has the new number of its nearest ancestor that is not.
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
  const size_t most_, max_characters_;
  Watch& watch_;
  Buffer<UnitFacts> facts_;
  Buffer<Place> places_, copy_;
  Buffer<char32_t> codes_;
  Buffer<uint32_t> longest_;
  Buffer<Node> nodes_;
  std::vector<Child> children_;     // A stack, with those of each node on the present path.
  Buffer<uint32_t> child_by_code_;  // One more than the place in `children_`, or else 0.
  std::vector<uint64_t> ranks_;
  uint64_t cutoff_ = 0;
};

}  // namespace

Substrings find_substrings(const Units& units, const int64_t* documents, const uint8_t* can_start,
                           size_t most, size_t max_characters, Watch& watch) {
  if (most == 0 || max_characters == 0) throw std::invalid_argument("no substrings are asked for");
  return Finder(units, documents, most, max_characters, watch).find(can_start);
}

}  // namespace hf_trie
