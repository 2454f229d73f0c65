// Decodes ids to bytes, by concatenating the bytes that each id stands for.
#pragma once

#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "buffer.hpp"

namespace hf_trie {

class Decoder {
 public:
  struct Result {
    Buffer<char> bytes;
    // This is the first id that was decoded and not skipped.
    std::optional<int64_t> first_id;
    // If decoding stopped at an unknown id, this is the index of that id in the input.
    std::optional<size_t> unknown_at;
  };

  // `surfaces[id]` holds the bytes that the id decodes to. A view whose data is null marks a gap,
  // which is an id that the vocabulary does not use.
  Decoder(const std::vector<std::string_view>& surfaces, const std::vector<uint32_t>& special_ids) {
    entries_.reserve(surfaces.size());
    for (const std::string_view surface : surfaces) {
      if (surface.size() > UINT16_MAX || bytes_.size() > INT32_MAX)
        throw std::length_error("pieces are too long");
      entries_.push_back({static_cast<uint32_t>(bytes_.size()),
                          static_cast<uint16_t>(surface.size()),
                          surface.data() ? kOrdinary : kGap});
      bytes_ += surface;
    }
    // The padding lets `decode` copy `kCopyBytes` from the start of any surface.
    bytes_.append(kCopyBytes, '\0');
    bytes_.shrink_to_fit();
    for (const uint32_t id : special_ids) entries_.at(id).kind = kSpecial;
  }

  // Decodes `count` ids. An id is unknown if it is a gap or out of range. Decoding stops at the
  // first unknown id, unless `skip_unknown` is set.
  template <class Int>
  Result decode(const Int* ids, size_t count, bool skip_unknown, bool skip_special) const {
    Result result;
    const Kind first_skipped = skip_special ? kSpecial : kGap;
    const Entry* const entries = entries_.data();
    const uint64_t known = entries_.size();
    const char* const bytes = bytes_.data();
    char *out = result.bytes.room_for(0), *room_end = out;
    for (size_t i = 0; i < count; ++i) {
      const auto id = static_cast<uint64_t>(int64_t{load_once(ids + i)});
      const Entry entry = id < known ? entries[id] : Entry{0, 0, kGap};
      if (entry.kind >= first_skipped) {
        if (entry.kind == kSpecial || skip_unknown) continue;
        result.unknown_at = i;
        break;
      }
      if (static_cast<size_t>(room_end - out) < entry.size + kCopyBytes) {
        // There is no room at first, so the first decoded id always reaches this line.
        if (!result.first_id) result.first_id = static_cast<int64_t>(id);
        const size_t room = entry.size + kCopyBytes + 5 * (count - i);
        result.bytes.end_at(out);
        out = result.bytes.room_for(room);
        room_end = out + room;
      }
      // A copy of fixed size compiles to one load and one store, and most pieces fit in it.
      std::memcpy(out, bytes + entry.start, kCopyBytes);
      if (entry.size > kCopyBytes) std::memcpy(out, bytes + entry.start, entry.size);
      out += entry.size;
    }
    result.bytes.end_at(out);
    return result;
  }

 private:
  static constexpr size_t kCopyBytes = 16;
  enum Kind : uint8_t { kOrdinary, kSpecial, kGap };
  struct Entry {
    uint32_t start;
    uint16_t size;
    Kind kind;
  };

  // Reads an id with a relaxed atomic load. Another Python thread may write to the caller's array
  // while the GIL is released, and a plain load could be repeated after the bounds check.
  template <class Int>
  static Int load_once(const Int* id) {
#ifdef __GNUC__
    return __atomic_load_n(id, __ATOMIC_RELAXED);
#else
    return *static_cast<const volatile Int*>(id);
#endif
  }

  std::vector<Entry> entries_;
  std::string bytes_;
};

}  // namespace hf_trie
