// A caller's text, read where Python keeps it, so that no UTF-8 copy outlives the call.
#pragma once

#include "buffer.hpp"

namespace hf_trie {

struct Text {
  // `kBytes` serves bytes and ASCII strings. The others hold one code point a unit.
  enum class Unit { kBytes, kLatin1, kUcs2, kUcs4 };

  const void* data;
  size_t size;
  Unit unit;

  char32_t at(size_t place) const {
    if (unit == Unit::kUcs4) return static_cast<const uint32_t*>(data)[place];
    if (unit == Unit::kUcs2) return static_cast<const uint16_t*>(data)[place];
    return static_cast<const uint8_t*>(data)[place];
  }

  // The units from `begin` to `end` as UTF-8, with U+FFFD for each surrogate.
  Traced utf8(size_t begin, size_t end, bool tracing, TracedBuffer& scratch) const;
};

}  // namespace hf_trie
