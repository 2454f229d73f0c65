// Gives a view of a caller's text in Python's own storage. Asking Python for UTF-8 would instead
// cache a copy in the `str` for as long as that lives.
#pragma once

#include "buffer.hpp"

namespace hf_trie {

struct Text {
  // A code unit is one element of the storage, and `size` and all offsets count code units.
  // `kBytes` serves `bytes` and ASCII strings. In the other formats, each code unit is one code
  // point.
  enum class Unit { kBytes, kLatin1, kUcs2, kUcs4 };

  const void* data;
  size_t size;
  Unit unit;

  char32_t at(size_t offset) const {
    if (unit == Unit::kUcs4) return static_cast<const uint32_t*>(data)[offset];
    if (unit == Unit::kUcs2) return static_cast<const uint16_t*>(data)[offset];
    return static_cast<const uint8_t*>(data)[offset];
  }

  // Returns the code units [begin, end) as UTF-8, with U+FFFD for each surrogate. Bytes are
  // returned in place, and other formats are transcoded into `scratch`. With `tracing`, the result
  // has origins.
  Traced utf8(size_t begin, size_t end, bool tracing, TracedBuffer& scratch) const;
};

}  // namespace hf_trie
