// Provides the helpers that the AVX2 loops share.
//
// The macro `AVX2` is defined only in builds that include those loops. It marks each function that
// may use AVX2 instructions, so that the rest of the kernel runs on any x86-64 CPU.
#pragma once

#include <array>
#include <cstdint>

#include "vectors.hpp"

#if defined(__x86_64__) && defined(__GNUC__) && !defined(HF_TRIE_PORTABLE)
#include <immintrin.h>
#define AVX2 __attribute__((target("avx2,popcnt")))

namespace hf_trie {

// `kSetBits[byte]` lists the indexes of the set bits of `byte`, in ascending order.
inline constexpr auto kSetBits = [] {
  std::array<std::array<uint8_t, 8>, 256> indexes{};
  for (size_t bits = 0; bits < 256; ++bits) {
    for (uint8_t bit = 0, found = 0; bit < 8; ++bit) {
      if (bits >> bit & 1) indexes[bits][found++] = bit;
    }
  }
  return indexes;
}();

AVX2 inline __m128i load16(const void* at) {
  return _mm_loadu_si128(static_cast<const __m128i*>(at));
}
AVX2 inline __m256i load32(const void* at) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(at));
}
AVX2 inline __m256i splat(int byte) { return _mm256_set1_epi8(static_cast<char>(byte)); }
AVX2 inline __m256i high_nibbles(__m256i bytes) { return _mm256_srli_epi16(bytes, 4) & splat(15); }
// Looks up the low nibble of each byte in a table of 16 bytes. A byte whose top bit is set gives 0.
AVX2 inline __m256i look_up(const uint8_t* table, __m256i bytes) {
  return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load16(table)), bytes);
}

// Reduces a mask of eight 32-bit elements to one bit for each element.
AVX2 inline uint32_t bits_of(__m256i mask) {
  return static_cast<uint32_t>(_mm256_movemask_ps(_mm256_castsi256_ps(mask)));
}

// Writes the values that `mask` selects to `out`, contiguously, and returns their end. The store
// always writes eight elements, so `out` needs room for eight.
AVX2 inline uint32_t* store_where(__m256i mask, __m256i values, uint32_t* out) {
  const uint32_t bits = bits_of(mask);
  const __m256i indexes = _mm256_cvtepu8_epi32(
      _mm_loadl_epi64(reinterpret_cast<const __m128i*>(kSetBits[bits].data())));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(out),
                      _mm256_permutevar8x32_epi32(values, indexes));
  return out + __builtin_popcount(bits);
}

}  // namespace hf_trie
#endif
