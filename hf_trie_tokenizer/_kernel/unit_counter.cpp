// Counts units in rounds of three steps. First, threads cut parts of the text into units, and hash
// them. Then one thread divides the parts into stretches. Last, each thread counts the units that
// belong to its own table. Every table thus sees its units in corpus order, whatever the number of
// threads.
#include "unit_counter.hpp"

#include "parallel.hpp"

namespace hf_trie {
namespace {

// These constants affect the counts, and must equal those in `core/reference/unit_counter.py`.
constexpr size_t kMaxUnitBytes = 1024;
constexpr size_t kShortestStretch = 4096, kLongestStretch = 32768;
constexpr size_t kRecentPairs = size_t{1} << 16;
constexpr uint64_t kMixer = 0x9E3779B97F4A7C15;

// A part of this size stays in the CPU cache, together with the bounds and hashes of its units.
constexpr size_t kPartBytes = size_t{1} << 17;
constexpr size_t kBlock = 64;
constexpr size_t kLookAhead = 16;

uint64_t mixed(uint64_t bits) {
  bits *= kMixer;
  return bits ^ bits >> 32;
}

bool is_digit(char byte) { return static_cast<uint8_t>(byte - '0') < 10; }

constexpr auto kLowByteMasks = [] {
  std::array<uint64_t, 9> masks{};
  for (size_t size = 1; size <= 8; ++size) masks[size] = masks[size - 1] << 8 | 0xFF;
  return masks;
}();

// Returns the hash of a unit, which is never 0. It reads up to 16 bytes past the unit and masks
// them out, so that most units need no branch on their size.
uint64_t hash_of(const char* unit, size_t size) {
  const auto word = [&](size_t at) {
    return load8(unit + at) & kLowByteMasks[std::min<size_t>(8, size - std::min(size, at))];
  };
  uint64_t hash = mixed(mixed(size * kMixer ^ word(0)) ^ word(8));
  for (size_t at = 16; at < size; at += 8) hash = mixed(hash ^ word(at));
  return hash | 1;
}

// Packs `kBlock` bytes, each of them 0 or 1, into one bit each.
uint64_t as_bits(const uint8_t* flags) {
  uint64_t bits = 0;
  for (size_t i = 0; i < kBlock; i += 8) {
    bits |= (load8(reinterpret_cast<const char*>(flags + i)) * 0x0102040810204080 >> 56) << i;
  }
  return bits;
}

}  // namespace

std::string_view UnitTable::text(const Entry& entry) const {
  uint16_t size;
  std::memcpy(&size, &texts_[entry.text], sizeof size);
  return {&texts_[entry.text + sizeof size], size};
}

UnitTable::Entry& UnitTable::insert(uint64_t hash, std::string_view text) {
  if (texts_.size() > UINT32_MAX) throw std::length_error("too much distinct text to count");
  if (is_full(size_, slots_.size())) {
    const Buffer<Entry> old = std::move(slots_);
    slots_.repeat({}, 2 * old.size());
    for (const Entry& each : old) {
      if (each.hash != 0) probe(each.hash) = each;
    }
  }
  const Entry added{hash, 0, 0, 0, 0, static_cast<uint32_t>(texts_.size())};
  const auto size = static_cast<uint16_t>(text.size());
  texts_.append(reinterpret_cast<const char*>(&size), sizeof size);
  texts_.append(text.data(), size);
  ++size_;
  return probe(hash) = added;
}

// A part holds consecutive texts, in the form in which the trie would see them, and their units.
struct UnitCounter::Part {
  struct Stretch {
    // This is the index of the first unit after the stretch.
    size_t end;
    // Stretches are numbered in corpus order. The number is odd if the stretch mostly repeats
    // earlier text.
    uint32_t number;
    // A unit gains a document here if its `last_stretch` is below this number.
    uint32_t since;
  };

  size_t first_text = 0, last_text = 0;
  Scratch scratch;
  Buffer<uint8_t> cuts;
  // These are the byte offsets of the units in the text of `scratch.queue`.
  Buffer<uint32_t> bounds;
  Buffer<uint64_t> hashes;
  // For each text, this holds the index of the first unit after it.
  std::vector<size_t> text_ends;
  std::vector<Stretch> stretches;

  Buffer<char>& text() { return scratch.queue.text.bytes; }
  std::string_view unit(size_t index) const {
    return {scratch.queue.text.bytes.data() + bounds[index], bounds[index + 1] - bounds[index]};
  }
};

UnitCounter::UnitCounter(const Encoder& encoder, std::shared_ptr<const PairTable> cuts,
                         std::vector<uint8_t> joined, size_t threads)
    : encoder_(encoder),
      cuts_(std::move(cuts)),
      joined_(std::move(joined)),
      tables_(std::max<size_t>(1, threads)),
      recent_pairs_(kRecentPairs) {
  if (!joined_.empty() && joined_.size() != 256 * 256)
    throw std::invalid_argument("not a table of byte pairs");
}

void UnitCounter::add(const std::vector<std::string_view>& texts, const int64_t* documents,
                      const Poll& poll) {
  const size_t threads = tables_.size();
  std::vector<Part> parts(threads == 1 ? 1 : 4 * threads);
  for (size_t next = 0; next < texts.size(); poll()) {
    size_t used = 0;
    for (; used < parts.size() && next < texts.size(); ++used) {
      parts[used].first_text = next;
      for (size_t bytes = 0; bytes < kPartBytes && next < texts.size();) {
        bytes += texts[next++].size() + 1;
      }
      parts[used].last_text = next;
    }
    run_parallel(used, threads, poll,
                 [&](size_t part, Poller&) { cut(parts[part], texts, documents); });
    for (size_t part = 0; part < used; ++part) find_stretches(parts[part], documents);
    run_parallel(threads, used, poll, [&](size_t table, Poller&) {
      for (size_t part = 0; part < used; ++part) count(parts[part], table);
    });
  }
}

// Normalizes the texts of a part, cuts them into units, and hashes each unit.
void UnitCounter::cut(Part& part, const std::vector<std::string_view>& texts,
                      const int64_t* documents) const {
  Queue& queue = part.scratch.queue;
  queue.text.restart({});
  part.bounds.truncate(0);
  part.bounds.push(0);
  part.text_ends.clear();
  for (size_t number = part.first_text; number < part.last_text; ++number) {
    const size_t begin = part.text().size();
    const Text given{texts[number].data(), texts[number].size(), Text::Unit::kBytes};
    const bool starts = documents[number] != (number == 0 ? document_ : documents[number - 1]);
    queue.items.clear();
    encoder_.enqueue(given, {0, given.size, starts, true}, Recognize::kAll, false, part.scratch);
    for (const Queue::Item& item : queue.items) {
      if (item.kind == Queue::Kind::kSegment)
        part.text()[static_cast<size_t>(item.span.end)] = kBarrier;
    }
    if (part.text().size() > UINT32_MAX) throw std::length_error("a text is too long to count");
    const std::string_view text = queue.text.view().bytes.substr(begin);

    // From here on, `cuts[i]` says whether a unit ends after byte i.
    uint8_t* const cuts = part.cuts.room_for(text.size() + kBlock + 1) + 1;
    cuts_->apply(text, cuts - 1);
    for (size_t at = 1; !joined_.empty() && at < text.size(); ++at) {
      cuts[at - 1] &= !joined_[size_t{byte_at(text, at - 1)} << 8 | byte_at(text, at)];
    }
    std::fill_n(cuts + text.size(), kBlock, uint8_t{0});
    (cuts - 1)[text.size()] = 1;

    uint32_t* out = part.bounds.room_for(text.size());
    for (size_t block = 0; block < text.size(); block += kBlock) {
      uint64_t ends = as_bits(cuts + block);
      // A unit that would grow too long is cut at the next character boundary.
      if (ends == 0 && begin + block + 2 * kBlock - out[-1] > kMaxUnitBytes) {
        size_t at = block + 1;
        while (at < block + 4 && is_continuation(byte_at(text, at))) ++at;
        ends = uint64_t{1} << (at - block - 1);
      }
      for (; ends != 0; ends &= ends - 1) {
        *out++ = static_cast<uint32_t>(begin + block + lowest_bit(ends) + 1);
      }
    }
    part.bounds.end_at(out);
    part.text_ends.push_back(part.bounds.size() - 1);
  }

  const size_t units = part.bounds.size() - 1;
  // The padding is there for `hash_of`, which reads past the last unit.
  std::fill_n(part.text().room_for(16), 16, '\0');
  uint64_t* const hashes = part.hashes.room_for(units);
  const uint32_t* const bounds = part.bounds.data();
  const char* const text = part.text().data();
  for (size_t i = 0; i < units; ++i)
    hashes[i] = hash_of(text + bounds[i], bounds[i + 1] - bounds[i]);
}

// Divides the units of a part into stretches. Each stretch is as long as all earlier ones of its
// document together, within the two limits. This must see the parts in corpus order.
void UnitCounter::find_stretches(Part& part, const int64_t* documents) {
  part.stretches.clear();
  const uint32_t* const bounds = part.bounds.data();
  size_t first = 0;
  for (size_t number = part.first_text; number < part.last_text; ++number) {
    if (document_ != documents[number]) document_bytes_ = 0;
    document_ = documents[number];
    const size_t text_end = part.text_ends[number - part.first_text];
    while (first < text_end) {
      if (stretch_ > UINT32_MAX - 4) throw std::length_error("too many documents to count");
      const size_t wanted = std::clamp(document_bytes_, kShortestStretch, kLongestStretch);
      const auto last = static_cast<size_t>(
          std::lower_bound(bounds + first, bounds + text_end, bounds[first] + wanted) - bounds);
      const bool is_first = document_bytes_ == 0;
      const bool repeats = mostly_repeats(part, first, last) && !is_first;
      stretch_ += 2;
      if (is_first) first_stretch_ = stretch_;
      novel_stretches_ += !repeats;
      part.stretches.push_back({last, stretch_ + repeats, repeats ? first_stretch_ : stretch_});
      document_bytes_ += bounds[last] - bounds[first];
      first = last;
    }
  }
}

// Returns whether at least half of the words in the units [first, last), by size, have recently
// followed the same word in this document. Short units, and those beside digits, are not words
// here, since they are what varies in a log.
bool UnitCounter::mostly_repeats(const Part& part, size_t first, size_t last) {
  const uint32_t* const bounds = part.bounds.data();
  const char* const text = part.scratch.queue.text.bytes.data();
  const uint64_t salt = mixed(static_cast<uint64_t>(document_));
  size_t word_bytes = 0, repeated_bytes = 0;
  uint64_t before = 0;
  // The words are gathered first, because a branch on each unit could not be predicted.
  for (uint32_t words[256]; first < last;) {
    size_t found = 0;
    for (; first < last && found < std::size(words); ++first) {
      const uint32_t begin = bounds[first], end = bounds[first + 1];
      const char before_word = begin > 0 ? text[begin - 1] : kBarrier;
      const int digits_beside =
          (is_digit(before_word) & int{text[begin] != ' '}) + is_digit(text[end]);
      words[found] = static_cast<uint32_t>(first);
      found +=
          (end - begin >= 4) & (static_cast<uint8_t>(text[end - 1]) >= 'A') & (digits_beside == 0);
    }
    for (size_t i = 0; i < found; ++i) {
      const uint64_t hash = part.hashes[words[i]], pair = mixed(before ^ salt) ^ hash;
      const size_t size = bounds[words[i] + 1] - bounds[words[i]];
      const auto tag = static_cast<uint16_t>(pair >> 48);
      word_bytes += size;
      repeated_bytes += size * (std::exchange(recent_pairs_[pair / 2 % kRecentPairs], tag) == tag);
      before = hash;
    }
  }
  return 2 * repeated_bytes >= word_bytes;
}

// Counts those units of a part whose hashes belong to one table. They are gathered in groups, so
// that their slots can be prefetched.
void UnitCounter::count(const Part& part, size_t table_number) {
  UnitTable& table = tables_[table_number];
  const uint64_t* const hashes = part.hashes.data();
  const size_t table_count = tables_.size();
  size_t next = 0;
  for (const Part::Stretch stretch : part.stretches) {
    for (uint32_t own[512]; next < stretch.end;) {
      size_t found = 0;
      for (; next < stretch.end && found < std::size(own); ++next) {
        own[found] = static_cast<uint32_t>(next);
        found += ((hashes[next] >> 32) * table_count >> 32) == table_number;
      }
      for (size_t i = 0; i < std::min(found, kLookAhead); ++i) table.prefetch_slot(hashes[own[i]]);
      for (size_t i = 0; i < found; ++i) {
        if (i + kLookAhead < found) table.prefetch_slot(hashes[own[i + kLookAhead]]);
        UnitTable::Entry& entry = table.entry(hashes[own[i]], part.unit(own[i]));
        // The flag is multiplied in, because a branch on it could not be predicted.
        const uint32_t is_new = entry.last_stretch < stretch.since;
        entry.count += 1;
        entry.documents += is_new;
        entry.last_stretch += is_new * (stretch.number - entry.last_stretch);
      }
    }
  }
}

size_t UnitCounter::size() const {
  size_t total = 0;
  for (const UnitTable& table : tables_) total += table.size();
  return total;
}

size_t UnitCounter::text_bytes() const {
  size_t total = 0;
  for (const UnitTable& table : tables_) total += table.text_bytes();
  return total;
}

Buffer<uint64_t> UnitCounter::rows() const {
  Buffer<uint64_t> rows;
  rows.room_for(kColumns * size());
  for (const UnitTable& table : tables_) {
    table.for_each([&](const UnitTable::Entry& entry) {
      const uint64_t row[kColumns] = {entry.hash,         entry.count,
                                      entry.documents,    entry.last_stretch,
                                      entry.extra_weight, table.text(entry).size()};
      rows.append(row, kColumns);
    });
  }
  return rows;
}

Buffer<char> UnitCounter::texts() const {
  Buffer<char> texts;
  texts.room_for(text_bytes());
  for (const UnitTable& table : tables_) {
    table.for_each([&](const UnitTable::Entry& entry) {
      texts.append(table.text(entry).data(), table.text(entry).size());
    });
  }
  return texts;
}

void UnitCounter::rewrite(const uint64_t* rows) {
  for (UnitTable& table : tables_) {
    UnitTable kept(table.size());
    table.for_each([&](const UnitTable::Entry& old) {
      const uint64_t* const row = std::exchange(rows, rows + kColumns);
      if (row[1] == 0) return;
      UnitTable::Entry& entry = kept.entry(old.hash, table.text(old));
      entry.count = row[1];
      entry.documents = static_cast<uint32_t>(row[2]);
      entry.last_stretch = old.last_stretch;
      entry.extra_weight = static_cast<uint32_t>(row[4]);
    });
    table = std::move(kept);
  }
}

}  // namespace hf_trie
