// Declares the loops that use AVX2 where the CPU has it. Each also has a portable version that
// gives the same result.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#ifdef _MSC_VER
#include <intrin.h>
#endif

namespace hf_trie {

// Returns whether both this build and this CPU support AVX2.
bool has_avx2();
// Returns whether AVX2 is supported and has not been turned off.
bool uses_avx2();
// Turns the AVX2 loops on or off, so that tests can compare the two versions. Returns whether they
// are in use after the call.
bool allow_vectors(bool allowed);

// Returns the index of the lowest set bit. `bits` must not be 0.
inline size_t lowest_bit(uint64_t bits) {
#ifdef _MSC_VER
  unsigned long index;
  _BitScanForward64(&index, bits);
  return index;
#else
  return static_cast<size_t>(__builtin_ctzll(bits));
#endif
}

// A set of byte values, which can be tested against 64 bytes of text at once.
class ByteSet {
 public:
  static constexpr size_t kBlock = 64;

  void add(uint8_t byte);
  // Returns a mask in which bit i says whether `text[i]` is in the set, for the first `kBlock`
  // bytes.
  uint64_t members(std::string_view text) const;
  // Copies the text before the first byte that is in the set to `out`, and returns its size. Later
  // bytes may be copied too, so `out` needs room for all of `text`.
  size_t copy_until_member(std::string_view text, char* out) const;

 private:
  std::array<uint8_t, 256> has_{};
  // This is the same set, laid out for AVX2 shuffles. A byte's top bit and low nibble select an
  // entry, and its other three bits select a bit of that entry.
  std::array<uint8_t, 32> columns_{};
  bool has_ascii_ = false;
};

// Maps each byte of a text to another byte.
class ByteMap {
 public:
  // The default says what a byte maps to unless it is `set`. Its value is a mask for that byte.
  enum Default : uint8_t { kZero = 0, kItself = 0xFF };

  explicit ByteMap(Default otherwise);
  // Maps the byte `from`, which must be ASCII, to the byte `to`.
  void set(uint8_t from, uint8_t to);
  // Writes the mapped text to `out`, and returns the end of the output.
  char* apply(std::string_view text, char* out) const;

 private:
  std::array<uint8_t, 256> values_;
  // Only the AVX2 loop reads this field and the next.
  [[maybe_unused]] Default otherwise_;
  // Call `values_[b] ^ (b & otherwise_)` the change of byte b. Then `deltas_[b]` is the change of
  // b, XORed with the change of b - 16 if there is such a byte.
  std::array<uint8_t, 128> deltas_{};
};

// Returns whether the text is valid UTF-8.
bool is_utf8(std::string_view text);

// Returns a pointer to the first value that equals `wanted`. There must be one, and it must be
// followed by `kFindSlack` initialized values, which the search may read.
constexpr size_t kFindSlack = 16;
const int32_t* find_first(const int32_t* values, int32_t wanted);

// Returns whether any value is at least `least`. The loop has no early exit, so that compilers
// vectorize it.
inline bool any_at_least(int32_t least, const int32_t* values, size_t count) {
  int32_t signs = 0;
  for (size_t i = 0; i < count; ++i) signs |= least - 1 - values[i];
  return signs < 0;
}

// Concatenates the first `sizes[i]` bytes of each cell i, and returns the end of the output. A size
// is at most 3. Up to `kPackSlack` bytes after that end may be overwritten.
constexpr size_t kPackSlack = 16;
char* pack(const uint8_t (&cells)[16][4], const uint8_t (&sizes)[16], char* out);
char* pack(const uint8_t (&cells)[64][2], const uint8_t (&sizes)[64], char* out);

// Compacts a lane's trail, in place, to the slots in which tokens ended, and returns its new end. A
// slot below 256 starts a token, so the entry before it ended one. This reads `values[count]` too.
uint32_t* keep_token_ends(uint32_t* values, size_t count);

}  // namespace hf_trie
