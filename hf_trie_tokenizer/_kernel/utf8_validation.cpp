// Implements `is_utf8` of `vectors.hpp`, for AVX2 and in portable code.
//
// Both versions check whole blocks, and each byte against the three bytes before it.
#include "avx2.hpp"
#include "utf8.hpp"

namespace hf_trie {
namespace {

constexpr size_t kBlock = 32, kContext = 3;

// Returns whether each byte of a block may follow the three before it. The second loop has no
// branch, which lets compilers vectorize it.
bool is_valid_block(const char* block) {
  uint64_t all_bits = load8(block - kContext);
  for (size_t at = 0; at < kBlock; at += 8) all_bits |= load8(block + at);
  if ((all_bits & 0x8080808080808080) == 0) return true;
  uint8_t faults = 0;
  for (size_t i = 0; i < kBlock; ++i) {
    const auto* const at = reinterpret_cast<const uint8_t*>(block) + i;
    const uint8_t byte = at[0], last = at[-1];
    const bool continues = (last >= 0xC0) | (at[-2] >= 0xE0) | (at[-3] >= 0xF0);
    const bool is_overlong =
        ((byte | 1) == 0xC1) | ((last == 0xE0) & (byte < 0xA0)) | ((last == 0xF0) & (byte < 0x90));
    const bool is_no_char =
        (byte > 0xF4) | ((last == 0xED) & (byte > 0x9F)) | ((last == 0xF4) & (byte > 0x8F));
    faults |= static_cast<uint8_t>((continues != is_continuation(byte)) | is_overlong | is_no_char);
  }
  return faults == 0;
}

#ifdef AVX2
// Lists the ways in which two neighbouring bytes can be invalid UTF-8, by the method of Keiser and
// Lemire ("Validating UTF-8 in less than one instruction per byte", 2021). A pair has a fault if
// three of its nibbles are each in the fault's set for that nibble. A set has a bit for each value.
struct PairFault {
  uint16_t first_high, first_low, second_high;
};
constexpr uint16_t nibbles(int least, int most) {
  return static_cast<uint16_t>((2 << most) - (1 << least));
}
constexpr uint16_t kAny = nibbles(0, 0xF), kContinuation = nibbles(0x8, 0xB);
constexpr PairFault kPairFaults[8] = {
    {nibbles(0xC, 0xF), kAny, kAny ^ kContinuation},       // A leading byte is not continued.
    {nibbles(0x0, 0x7), kAny, kContinuation},              // An ASCII byte is continued.
    {1 << 0xC, nibbles(0x0, 0x1), kAny},                   // Two bytes are overlong.
    {1 << 0xE, 1 << 0x0, nibbles(0x8, 0x9)},               // Three bytes are overlong.
    {1 << 0xE, 1 << 0xD, nibbles(0xA, 0xB)},               // The character is a surrogate.
    {1 << 0xF, nibbles(0x4, 0xF), nibbles(0x9, 0xB)},      // The character is above U+10FFFF.
    {1 << 0xF, (1 << 0x0) | nibbles(0x5, 0xF), 1 << 0x8},  // So is this one, or it is overlong.
    // Two continuation bytes are valid in the third or fourth place of a character, and only there.
    {kContinuation, kAny, kContinuation},
};

// For each value of one nibble, this table has a bit for each fault that the value allows.
template <uint16_t PairFault::* kNibble>
constexpr auto kFaultsByNibble = [] {
  std::array<uint8_t, 16> table{};
  for (size_t value = 0; value < 16; ++value) {
    for (size_t fault = 0; fault < 8; ++fault) {
      table[value] |= static_cast<uint8_t>((kPairFaults[fault].*kNibble >> value & 1) << fault);
    }
  }
  return table;
}();

// Returns a vector that is zero if each of the 32 bytes at `at` may follow the three before it.
AVX2 inline __m256i utf8_faults(const char* at) {
  const __m256i first = load32(at - 1), second = load32(at);
  const __m256i faults =
      look_up(kFaultsByNibble<&PairFault::first_high>.data(), high_nibbles(first)) &
      look_up(kFaultsByNibble<&PairFault::first_low>.data(), first & splat(15)) &
      look_up(kFaultsByNibble<&PairFault::second_high>.data(), high_nibbles(second));
  // The top bit is set in the third or fourth place of a character. It cancels the last fault.
  const __m256i is_late = _mm256_subs_epu8(load32(at - 2), splat(0xE0 - 0x80)) |
                          _mm256_subs_epu8(load32(at - 3), splat(0xF0 - 0x80));
  return faults ^ (is_late & splat(0x80));
}

AVX2 bool vector_are_valid_blocks(const char* blocks, size_t count) {
  __m256i faults = splat(0);
  for (size_t i = 0; i < count; ++i) faults |= utf8_faults(blocks + i * kBlock);
  return _mm256_testz_si256(faults, faults);
}
#endif

// Checks `count` blocks. The `kContext` bytes before the first block must be readable.
bool are_valid_blocks(const char* blocks, size_t count) {
#ifdef AVX2
  if (uses_avx2()) return vector_are_valid_blocks(blocks, count);
#endif
  for (size_t i = 0; i < count; ++i) {
    if (!is_valid_block(blocks + i * kBlock)) return false;
  }
  return true;
}

}  // namespace

bool is_utf8(std::string_view text) {
  // The first block and the unfinished last one are checked in copies that are padded with ASCII.
  // At the end, that padding exposes a truncated character.
  char first[kContext + kBlock] = {}, last[kContext + kBlock] = {};
  text.copy(first + kContext, kBlock);
  if (!are_valid_blocks(first + kContext, 1)) return false;
  const size_t whole = text.size() / kBlock;
  if (whole == 0) return true;
  text.copy(last, sizeof last, whole * kBlock - kContext);
  return are_valid_blocks(text.data() + kBlock, whole - 1) && are_valid_blocks(last + kContext, 1);
}

}  // namespace hf_trie
