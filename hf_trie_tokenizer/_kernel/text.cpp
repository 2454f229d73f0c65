// Transcodes Python's internal string formats to UTF-8.
#include "text.hpp"

#include <limits>

#include "utf8.hpp"

namespace hf_trie {
namespace {

constexpr size_t kBlock = 16;

// Writes a block of code points below U+10000 as UTF-8, and returns the end of the output. In mixed
// scripts, a branch on the encoded length would be mispredicted at every word, so the loop has no
// branch, and compilers vectorize it.
template <class Unit>
char* write_block(const Unit (&block)[kBlock], char* out) {
  uint8_t bytes[kBlock][4], sizes[kBlock];
  for (size_t i = 0; i < kBlock; ++i) {
    const auto unit = static_cast<uint16_t>(block[i]);
    const uint16_t code = (unit & 0xF800) == 0xD800 ? uint16_t{0xFFFD} : unit;
    const bool has_two = code >= 0x80, has_three = code >= 0x800;
    const auto last = static_cast<uint8_t>(0x80 | (code & 0x3F));
    const auto middle = static_cast<uint8_t>(0x80 | (code >> 6 & 0x3F));
    const auto lead = static_cast<uint8_t>(has_three ? 0xE0 | code >> 12 : 0x40 | middle);
    bytes[i][0] = has_two ? lead : static_cast<uint8_t>(code);
    bytes[i][1] = has_three ? middle : last;
    bytes[i][2] = bytes[i][3] = last;
    sizes[i] = static_cast<uint8_t>(1 + has_two + has_three);
  }
  return pack(bytes, sizes, out);
}

char* write_unit(char32_t unit, char* out) {
  return write_char(is_surrogate(unit) ? 0xFFFD : unit, out);
}

// Appends the code units [begin, end) to `bytes` as UTF-8. Each block takes the fastest of three
// paths: for ASCII, for code points below U+10000, or for any code point.
template <class Unit>
void transcode(const void* data, size_t begin, size_t end, Buffer<char>& bytes) {
  const Unit* const units = static_cast<const Unit*>(data);
  char* out = bytes.room_for((end - begin) * std::min<size_t>(4, sizeof(Unit) + 1) + kPackSlack);
  for (; end - begin >= kBlock; begin += kBlock) {
    prefetch(units + begin, 1024);
    Unit block[kBlock];
    std::memcpy(block, units + begin, sizeof block);
    uint64_t all_bits = 0;
    for (size_t at = 0; at < sizeof block; at += 8)
      all_bits |= load8(reinterpret_cast<const char*>(block) + at);
    // Multiplying by this constant repeats a mask in each code unit of a 64-bit word.
    constexpr uint64_t kEachUnit = UINT64_MAX / std::numeric_limits<Unit>::max();
    if ((all_bits & ~(0x7F * kEachUnit)) == 0) {
      for (const Unit unit : block) *out++ = static_cast<char>(unit);
    } else if (sizeof(Unit) < 4 || (all_bits & ~(0xFFFF * kEachUnit)) == 0) {
      out = write_block(block, out);
    } else {
      for (const Unit unit : block) out = write_unit(unit, out);
    }
  }
  for (; begin < end; ++begin) out = write_unit(units[begin], out);
  bytes.end_at(out);
}

}  // namespace

Traced Text::utf8(size_t begin, size_t end, bool tracing, TracedBuffer& scratch) const {
  scratch.restart({});
  if (unit == Unit::kLatin1) transcode<uint8_t>(data, begin, end, scratch.bytes);
  if (unit == Unit::kUcs2) transcode<uint16_t>(data, begin, end, scratch.bytes);
  if (unit == Unit::kUcs4) transcode<uint32_t>(data, begin, end, scratch.bytes);
  Traced text = scratch.view();
  if (unit == Unit::kBytes) text.bytes = {static_cast<const char*>(data) + begin, end - begin};
  if (tracing) {
    Span* const origins = scratch.origins.room_for(text.size());
    auto units_read = static_cast<int64_t>(begin);
    for (size_t i = 0; i < text.size(); ++i) {
      units_read += unit == Unit::kBytes || !is_continuation(byte_at(text.bytes, i));
      origins[i] = {units_read - 1, units_read};
    }
    text.origins = origins;
  }
  return text;
}

}  // namespace hf_trie
