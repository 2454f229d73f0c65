#include "text.hpp"

#include "utf8.hpp"

namespace hf_trie {
namespace {

// How a run of 64 code points is encoded: all bytes but the last are the same for the whole run.
struct Row {
  std::array<char, 4> bytes;
  uint8_t last;      // The index of the last byte.
  uint8_t low_bits;  // The bits of the code point that it takes.
  uint8_t high_bits;
};

const std::array<Row, 1024> kRows = [] {
  std::array<Row, 1024> rows{};
  for (char32_t code = 0; code < 0x10000; code += 64) {
    Row& row = rows[code / 64];
    const char* const end = write_char(is_surrogate(code) ? 0xFFFD : code, row.bytes.data());
    row.last = static_cast<uint8_t>(end - row.bytes.data() - 1);
    row.low_bits = is_surrogate(code) ? 0 : 63;
    row.high_bits = static_cast<uint8_t>(row.bytes[row.last]);
  }
  return rows;
}();

// Has no branch on the length, which mixed scripts would mispredict at every word.
template <class Unit>
char* write_unit(Unit unit, char* out) {
  if constexpr (sizeof(Unit) == 4) {
    if (unit >= 0x10000) return write_char(unit, out);
  }
  const Row row = kRows[unit / 64];
  std::memcpy(out, row.bytes.data(), 4);
  out[row.last] = static_cast<char>(row.high_bits | (unit & row.low_bits));
  return out + row.last + 1;
}

template <class Unit>
void transcode(const void* data, size_t begin, size_t end, Buffer<char>& bytes) {
  constexpr size_t kBlock = 16;
  const Unit* const units = static_cast<const Unit*>(data);
  char* out = bytes.room_for((end - begin) * std::min<size_t>(4, sizeof(Unit) + 1) + 4);
  for (; end - begin >= kBlock; begin += kBlock) {
    Unit block[kBlock], all_bits = 0;
    std::memcpy(block, units + begin, sizeof block);
    for (const Unit unit : block) all_bits |= unit;
    if (all_bits < 0x80) {
      for (const Unit unit : block) *out++ = static_cast<char>(unit);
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
    auto passed = static_cast<int64_t>(begin);
    for (size_t i = 0; i < text.size(); ++i) {
      passed += unit == Unit::kBytes || !is_continuation(byte_at(text.bytes, i));
      origins[i] = {passed - 1, passed};
    }
    text.origins = origins;
  }
  return text;
}

}  // namespace hf_trie
