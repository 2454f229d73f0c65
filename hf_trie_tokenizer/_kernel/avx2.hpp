// What the loops for AVX2 share. Where they are compiled, `AVX2` marks each of their functions.
#pragma once

#include <array>
#include <cstdint>

#include "vectors.hpp"

#if defined(__x86_64__) && defined(__GNUC__) && !defined(HF_TRIE_PORTABLE)
#include <immintrin.h>
#define AVX2 __attribute__((target("avx2,popcnt")))

namespace hf_trie {

// For each byte, the places of its set bits.
inline constexpr auto kSetBits = [] {
  std::array<std::array<uint8_t, 8>, 256> places{};
  for (size_t bits = 0; bits < 256; ++bits) {
    for (uint8_t bit = 0, found = 0; bit < 8; ++bit) {
      if (bits >> bit & 1) places[bits][found++] = bit;
    }
  }
  return places;
}();

AVX2 inline uint32_t bits_of(__m256i mask) {
  return static_cast<uint32_t>(_mm256_movemask_ps(_mm256_castsi256_ps(mask)));
}

// Writes those of eight values that the mask has, then rubbish up to eight, and returns their end.
AVX2 inline uint32_t* store_where(__m256i mask, __m256i values, uint32_t* out) {
  const uint32_t bits = bits_of(mask);
  const __m256i places = _mm256_cvtepu8_epi32(
      _mm_loadl_epi64(reinterpret_cast<const __m128i*>(kSetBits[bits].data())));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(out), _mm256_permutevar8x32_epi32(values, places));
  return out + __builtin_popcount(bits);
}

}  // namespace hf_trie
#endif
