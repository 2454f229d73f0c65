// Cuts a corpus into units, and counts the distinct ones: see `core/reference/unit_counter.py`.
#pragma once

#include <memory>

#include "encoder.hpp"
#include "pair_table.hpp"

namespace hf_trie {

// The units whose hashes fall to one thread, in a table with linear probing.
class UnitTable {
 public:
  struct Entry {
    uint64_t hash;  // 0 marks an empty slot. Units with the same hash are taken to be the same.
    uint64_t count;
    uint32_t documents, last_stretch, extra_weight;
    uint32_t text;  // Its place in `texts_`, where two bytes of size come first.
  };

  explicit UnitTable(size_t expected = 0) {
    size_t slots = kFewestSlots;
    while (is_full(expected, slots)) slots *= 2;
    slots_.repeat({}, slots);
  }

  size_t size() const { return size_; }
  size_t text_bytes() const { return texts_.size() - sizeof(uint16_t) * size_; }
  void prefetch_slot(uint64_t hash) const { prefetch(&slots_[slot_of(hash)], 0); }
  std::string_view text(const Entry& entry) const;

  // The entry of a unit. A new one has zeros for its numbers.
  Entry& entry(uint64_t hash, std::string_view text) {
    Entry& found = probe(hash);
    return found.hash != 0 ? found : insert(hash, text);
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Entry& each : slots_) {
      if (each.hash != 0) visit(each);
    }
  }

 private:
  static constexpr size_t kFewestSlots = 16;

  static bool is_full(size_t size, size_t slots) { return 8 * size >= 5 * slots; }
  size_t slot_of(uint64_t hash) const { return (hash >> 1) & (slots_.size() - 1); }
  Entry& probe(uint64_t hash) {
    size_t slot = slot_of(hash);
    while (slots_[slot].hash != hash && slots_[slot].hash != 0) {
      slot = (slot + 1) & (slots_.size() - 1);
    }
    return slots_[slot];
  }
  Entry& insert(uint64_t hash, std::string_view text);

  Buffer<Entry> slots_;
  Buffer<char> texts_;
  size_t size_ = 0;
};

class UnitCounter {
 public:
  // A row of `rows()` has a unit's hash, count, documents, last stretch, extra weight and size.
  static constexpr size_t kColumns = 6;

  // `cuts` is 1 where a unit ends, unless `joined` is set for the two bytes that meet there.
  // `joined` may be empty. The encoder must outlive the counter.
  UnitCounter(const Encoder& encoder, std::shared_ptr<const PairTable> cuts,
              std::vector<uint8_t> joined, size_t threads);
  UnitCounter(const UnitCounter&) = delete;

  // Texts with the same number in `documents` are parts of one document, and follow each other.
  void add(const std::vector<std::string_view>& texts, const int64_t* documents, const Poll& poll);

  size_t size() const;
  size_t text_bytes() const;
  size_t documents() const { return novel_stretches_; }

  // These three go through the units in one order, which depends on the number of threads.
  Buffer<uint64_t> rows() const;
  Buffer<char> texts() const;
  // Takes new numbers for every unit, and forgets each unit whose count is then 0.
  void rewrite(const uint64_t* rows);

 private:
  struct Part;

  void cut(Part& part, const std::vector<std::string_view>& texts, const int64_t* documents) const;
  void find_stretches(Part& part, const int64_t* documents);
  bool mostly_repeats(const Part& part, size_t first, size_t last);
  void count(const Part& part, size_t table);

  const Encoder& encoder_;
  std::shared_ptr<const PairTable> cuts_;
  std::vector<uint8_t> joined_;
  std::vector<UnitTable> tables_;

  int64_t document_ = -1;
  size_t document_bytes_ = 0, novel_stretches_ = 0;
  uint32_t stretch_ = 0, first_stretch_ = 0;
  std::vector<uint16_t> recent_pairs_;
};

}  // namespace hf_trie
