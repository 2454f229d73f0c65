// Cuts a corpus into units, and counts the distinct ones for the trainer.
// `core/reference/unit_counter.py` is the specification.
//
// A unit is the text between two offsets that no piece may span, such as a word with its leading
// space. A stretch is a section of a document, of about 4 to 32 KB. Each stretch counts as a
// document of its own, unless it mostly repeats the text before it.
#pragma once

#include <memory>

#include "encoder.hpp"
#include "pair_table.hpp"

namespace hf_trie {

// A hash table with linear probing, which holds the units that one thread counts.
class UnitTable {
 public:
  struct Entry {
    // The hash 0 marks an empty slot. Units with the same hash are treated as the same unit.
    uint64_t hash;
    uint64_t count;
    // `last_stretch` is the last stretch that counted towards `documents`. `extra_weight` is only
    // stored for the caller.
    uint32_t documents, last_stretch, extra_weight;
    // This is an offset into `texts_`, where the unit's bytes follow a 16-bit size.
    uint32_t text;
  };

  explicit UnitTable(size_t expected = 0) {
    size_t slots = kMinSlots;
    while (is_full(expected, slots)) slots *= 2;
    slots_.repeat({}, slots);
  }

  size_t size() const { return size_; }
  size_t text_bytes() const { return texts_.size() - sizeof(uint16_t) * size_; }
  void prefetch_slot(uint64_t hash) const { prefetch(&slots_[slot_of(hash)], 0); }
  std::string_view text(const Entry& entry) const;

  // Returns the entry of a unit. If the unit is new, it is inserted with counts of 0.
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
  static constexpr size_t kMinSlots = 16;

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

  // A unit ends wherever `cuts` gives 1, unless `joined` has a flag for the two bytes that meet
  // there. `joined` is empty, or has an entry for each of the 65,536 pairs. The encoder must
  // outlive the counter.
  UnitCounter(const Encoder& encoder, std::shared_ptr<const PairTable> cuts,
              std::vector<uint8_t> joined, size_t threads);
  UnitCounter(const UnitCounter&) = delete;

  // Counts the units of the texts. `documents` has a number for each text, and consecutive texts
  // with the same number are parts of one document.
  void add(const std::vector<std::string_view>& texts, const int64_t* documents, const Poll& poll);

  size_t size() const;
  size_t text_bytes() const;
  // Returns the number of stretches that counted as documents.
  size_t documents() const { return novel_stretches_; }

  // `rows`, `texts` and `rewrite` all use the same order of units, which depends on the number of
  // threads.
  Buffer<uint64_t> rows() const;
  Buffer<char> texts() const;
  // Replaces each unit's count, documents and extra weight by those in `rows`, and removes each
  // unit whose new count is 0.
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
  // This cache holds a 16-bit tag for each recent pair of consecutive words.
  std::vector<uint16_t> recent_pairs_;
};

}  // namespace hf_trie
