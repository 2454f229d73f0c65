// Loops that run on AVX2 where the CPU has it. Each has a plain twin for other CPUs.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace hf_trie {

bool has_vectors();
bool uses_vectors();
// Lets tests compare the twins. Returns whether vectors are in use now.
bool allow_vectors(bool allowed);

// `bits` is not 0.
inline size_t lowest_bit(uint64_t bits) {
#ifdef _MSC_VER
  unsigned long index;
  _BitScanForward64(&index, bits);
  return index;
#else
  return static_cast<size_t>(__builtin_ctzll(bits));
#endif
}

class ByteSet {
 public:
  static constexpr size_t kBlock = 64;

  void add(uint8_t byte);
  // A bit for each of the first `kBlock` bytes of `text`: whether it is in the set.
  uint64_t members(std::string_view text) const;

 private:
  std::array<uint8_t, 256> has_{};
  std::array<uint8_t, 32> columns_{};  // By top bit and low half; a bit for each value of the rest.
  bool has_ascii_ = false;
};

class ByteMap {
 public:
  // What a byte becomes unless it is `set`. The values are masks.
  enum Default : uint8_t { kZero = 0, kItself = 0xFF };

  explicit ByteMap(Default otherwise);
  // Only ASCII can be set.
  void set(uint8_t from, uint8_t to);
  // Returns the end of what it wrote.
  char* apply(std::string_view text, char* out) const;

 private:
  std::array<uint8_t, 256> values_;
  [[maybe_unused]] Default otherwise_;  // Only the loop for AVX2 reads this.
  std::array<uint8_t, 128> steps_{};    // What `set` changed, XOR the same for the byte 16 before.
};

// The first of `values` that is `wanted`. There must be one, and room for `kFindSlack` after it.
constexpr size_t kFindSlack = 16;
const int32_t* find_first(const int32_t* values, int32_t wanted);

// Whether any value is `least` or more. With no early exit, compilers make vector code of it.
inline bool any_from(int32_t least, const int32_t* values, size_t count) {
  int32_t signs = 0;
  for (size_t i = 0; i < count; ++i) signs |= least - 1 - values[i];
  return signs < 0;
}

// Writes the first `sizes[i]` bytes of each cell, at most 3, and up to `kPackSlack` of rubbish.
constexpr size_t kPackSlack = 16;
char* pack(const uint8_t (&cells)[16][4], const uint8_t (&sizes)[16], char* out);
char* pack(const uint8_t (&cells)[64][2], const uint8_t (&sizes)[64], char* out);

// Of `count` values, and one more to look at, keeps those that a value below 256 follows.
// Returns the new end.
uint32_t* keep_before_bytes(uint32_t* values, size_t count);

}  // namespace hf_trie
