// Ids back to bytes.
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
    std::optional<int64_t> first_id;   // The first that was not skipped.
    std::optional<size_t> unknown_at;  // Where decoding stopped at an id that has no bytes.
  };

  // A surface whose data is null is a gap in the ids.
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
    bytes_.append(kStep, '\0');
    bytes_.shrink_to_fit();
    for (const uint32_t id : special_ids) entries_.at(id).kind = kSpecial;
  }

  template <class Int>
  Result decode(const Int* ids, size_t count, bool skip_unknown, bool skip_special) const {
    Result result;
    const Kind first_skipped = skip_special ? kSpecial : kGap;
    const Entry* const entries = entries_.data();
    const uint64_t known = entries_.size();
    const char* const bytes = bytes_.data();
    char *out = result.bytes.room_for(0), *room_end = out;
    for (size_t i = 0; i < count; ++i) {
      // Read once: another thread may be writing to the caller's array.
      const auto id = static_cast<uint64_t>(int64_t{ids[i]});
      const Entry entry = id < known ? entries[id] : Entry{0, 0, kGap};
      if (entry.kind >= first_skipped) {
        if (entry.kind == kSpecial || skip_unknown) continue;
        result.unknown_at = i;
        break;
      }
      if (static_cast<size_t>(room_end - out) < entry.size + kStep) {
        if (!result.first_id) result.first_id = static_cast<int64_t>(id);
        const size_t room = entry.size + kStep + 5 * (count - i);
        result.bytes.end_at(out);
        out = result.bytes.room_for(room);
        room_end = out + room;
      }
      // A copy of fixed size is one instruction, and most pieces need only one.
      std::memcpy(out, bytes + entry.start, kStep);
      if (entry.size > kStep) std::memcpy(out, bytes + entry.start, entry.size);
      out += entry.size;
    }
    result.bytes.end_at(out);
    return result;
  }

 private:
  static constexpr size_t kStep = 16;
  enum Kind : uint8_t { kOrdinary, kSpecial, kGap };
  struct Entry {
    uint32_t start;
    uint16_t size;
    Kind kind;
  };

  std::vector<Entry> entries_;
  std::string bytes_;
};

}  // namespace hf_trie
