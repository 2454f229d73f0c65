// Implements the byte and id loops of `vectors.hpp`, each for AVX2 and in portable code.
#include "vectors.hpp"

#include <algorithm>
#include <atomic>

#include "avx2.hpp"
#include "memory.hpp"
#include "utf8.hpp"

namespace hf_trie {
namespace {

std::atomic<bool> avx2_is_on{has_avx2()};

#ifdef AVX2
AVX2 uint64_t vector_members(const uint8_t* columns, const char* block) {
  static constexpr uint8_t kBits[16] = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
  uint64_t absent = 0;
  for (size_t at = 0; at < ByteSet::kBlock; at += 32) {
    const __m256i bytes = load32(block + at);
    const __m256i column = look_up(columns, bytes) | look_up(columns + 16, bytes ^ splat(0x80));
    const __m256i found = column & look_up(kBits, high_nibbles(bytes));
    const int zeros = _mm256_movemask_epi8(_mm256_cmpeq_epi8(found, splat(0)));
    absent |= uint64_t{static_cast<uint32_t>(zeros)} << at;
  }
  return ~absent;
}

// Does the work of `copy_until_member` for the whole blocks of `text`. Returns the offset of the
// first member, or else the end of the last whole block.
AVX2 size_t vector_copy_until_member(const uint8_t* columns, std::string_view text, char* out) {
  size_t at = 0;
  for (; at + ByteSet::kBlock <= text.size(); at += ByteSet::kBlock) {
    const uint64_t found = vector_members(columns, text.data() + at);
    std::memcpy(out + at, text.data() + at, ByteSet::kBlock);
    if (found != 0) return at + lowest_bit(found);
  }
  return at;
}

// Applies a `ByteMap` to a text of at least 32 bytes. A shuffle can look up only 16 entries, so
// ASCII is split into eight rows. A byte is XORed with the deltas of its own row and of all rows
// before it, which cancel out to its own change. A byte outside ASCII gets no delta.
AVX2 char* vector_map(const uint8_t* deltas, uint8_t keep, std::string_view text, char* out) {
  __m256i rows[8];
  for (size_t i = 0; i < 8; ++i) rows[i] = _mm256_broadcastsi128_si256(load16(deltas + 16 * i));
  for (size_t at = 0; at < text.size(); at += 32) {
    prefetch(text.data(), at + 1024);
    // The last vector overlaps the one before it, so that it ends with the text.
    at = std::min(at, text.size() - 32);
    __m256i bytes = load32(text.data() + at), result = bytes & splat(keep);
    for (const __m256i row : rows) {
      result ^= _mm256_shuffle_epi8(row, bytes);
      bytes = _mm256_subs_epi8(bytes, splat(16));
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + at), result);
  }
  return out + text.size();
}

// This table is indexed by the sizes of four cells, at two bits each. An entry is the shuffle that
// moves the used bytes of those cells together.
template <size_t kWidth>
constexpr auto kShuffles = [] {
  std::array<std::array<uint8_t, 16>, 256> shuffles{};
  for (size_t sizes = 0; sizes < 256; ++sizes) {
    for (size_t cell = 0, kept = 0; cell < 4; ++cell) {
      for (size_t i = 0; i < (sizes >> 2 * cell & 3); ++i) {
        shuffles[sizes][kept++] = static_cast<uint8_t>(cell * kWidth + i);
      }
    }
  }
  return shuffles;
}();

template <size_t kCount, size_t kWidth>
AVX2 char* vector_pack(const uint8_t (&cells)[kCount][kWidth], const uint8_t (&sizes)[kCount],
                       char* out) {
  for (size_t first = 0; first < kCount; first += 16) {
    uint32_t fours[4];
    std::memcpy(fours, sizes + first, sizeof fours);
    for (size_t i = 0; i < 4; ++i) {
      __m128i bytes = _mm_setzero_si128();
      std::memcpy(&bytes, cells + first + 4 * i, 4 * kWidth);
      // The first product packs the four sizes into its top byte, and the second sums them there.
      const __m128i shuffle = load16(kShuffles<kWidth>[fours[i] * 0x01041040 >> 24].data());
      _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm_shuffle_epi8(bytes, shuffle));
      out += fours[i] * 0x01010101 >> 24;
    }
  }
  return out;
}

// Does the work of `keep_token_ends` for a `count` that is a multiple of 8.
AVX2 uint32_t* vector_keep_token_ends(uint32_t* values, size_t count) {
  uint32_t* out = values;
  for (size_t at = 0; at < count; at += 8) {
    const __m256i kept = _mm256_cmpgt_epi32(_mm256_set1_epi32(256), load32(values + at + 1));
    out = store_where(kept, load32(values + at), out);
  }
  return out;
}

AVX2 const int32_t* vector_find(const int32_t* values, int32_t wanted) {
  for (const __m256i all = _mm256_set1_epi32(wanted);; values += 16) {
    const auto low =
        static_cast<uint32_t>(_mm256_movemask_epi8(_mm256_cmpeq_epi32(load32(values), all)));
    const auto high =
        static_cast<uint32_t>(_mm256_movemask_epi8(_mm256_cmpeq_epi32(load32(values + 8), all)));
    if ((low | high) != 0) return values + lowest_bit(uint64_t{high} << 32 | low) / 4;
  }
}
#endif

template <size_t kCount, size_t kWidth>
char* pack_cells(const uint8_t (&cells)[kCount][kWidth], const uint8_t (&sizes)[kCount],
                 char* out) {
#ifdef AVX2
  if (uses_avx2()) return vector_pack(cells, sizes, out);
#endif
  // Eight sizes are loaded before any store. Where speculative store bypass is disabled, a load
  // must wait until the address of every earlier store is known.
  for (size_t first = 0; first < kCount; first += 8) {
    uint64_t eight = 0;
    for (size_t i = 0; i < 8; ++i) eight |= uint64_t{sizes[first + i]} << 8 * i;
    for (size_t i = 0; i < 8; ++i, eight >>= 8) {
      std::memcpy(out, cells[first + i], kWidth);
      out += eight & 0xFF;
    }
  }
  return out;
}

}  // namespace

bool has_avx2() {
#ifdef AVX2
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("popcnt");
#else
  return false;
#endif
}

bool uses_avx2() { return avx2_is_on.load(std::memory_order_relaxed); }

bool allow_vectors(bool allowed) { return avx2_is_on = allowed && has_avx2(); }

void ByteSet::add(uint8_t byte) {
  has_[byte] = 1;
  columns_[(byte >> 3 & 16u) | (byte & 15u)] |= static_cast<uint8_t>(1 << (byte >> 4 & 7));
  has_ascii_ |= byte < 0x80;
}

uint64_t ByteSet::members(std::string_view text) const {
#ifdef AVX2
  if (uses_avx2() && text.size() >= kBlock) return vector_members(columns_.data(), text.data());
#endif
  const size_t size = std::min(text.size(), kBlock);
  uint64_t found = 0;
  size_t at = 0;
  for (; at + 8 <= size; at += 8) {
    if (!has_ascii_ && (load8(&text[at]) & 0x8080808080808080u) == 0) continue;
    uint64_t eight = 0;
    for (size_t i = 8; i-- > 0;) eight = 2 * eight + has_[byte_at(text, at + i)];
    found |= eight << at;
  }
  for (; at < size; ++at) found |= uint64_t{has_[byte_at(text, at)]} << at;
  return found;
}

size_t ByteSet::copy_until_member(std::string_view text, char* out) const {
  size_t at = 0;
#ifdef AVX2
  if (uses_avx2()) at = vector_copy_until_member(columns_.data(), text, out);
#endif
  for (; at < text.size() && !has_[byte_at(text, at)]; ++at) out[at] = text[at];
  return at;
}

ByteMap::ByteMap(Default otherwise) : otherwise_(otherwise) {
  for (size_t byte = 0; byte < 256; ++byte) values_[byte] = static_cast<uint8_t>(byte & otherwise);
}

void ByteMap::set(uint8_t from, uint8_t to) {
  const uint8_t change = values_[from] ^ to;
  values_[from] = to;
  deltas_.at(from) ^= change;
  if (from + 16u < deltas_.size()) deltas_[from + 16u] ^= change;
}

char* ByteMap::apply(std::string_view text, char* out) const {
#ifdef AVX2
  if (uses_avx2() && text.size() >= 32) {
    return vector_map(deltas_.data(), otherwise_, text, out);
  }
#endif
  for (const char byte : text) *out++ = static_cast<char>(values_[static_cast<uint8_t>(byte)]);
  return out;
}

const int32_t* find_first(const int32_t* values, int32_t wanted) {
#ifdef AVX2
  if (uses_avx2()) return vector_find(values, wanted);
#endif
  while (*values != wanted) ++values;
  return values;
}

char* pack(const uint8_t (&cells)[16][4], const uint8_t (&sizes)[16], char* out) {
  return pack_cells(cells, sizes, out);
}

char* pack(const uint8_t (&cells)[64][2], const uint8_t (&sizes)[64], char* out) {
  return pack_cells(cells, sizes, out);
}

uint32_t* keep_token_ends(uint32_t* values, size_t count) {
  uint32_t* out = values;
  size_t at = 0;
#ifdef AVX2
  if (uses_avx2()) out = vector_keep_token_ends(values, at = count - count % 8);
#endif
  // The values are loaded ahead of the stores, for the reason given in `pack_cells`.
  for (uint32_t nine[9]; at + 8 <= count; at += 8) {
    for (size_t i = 0; i < 9; ++i) nine[i] = values[at + i];
    for (size_t i = 0; i < 8; out += nine[++i] < 256) *out = nine[i];
  }
  for (; at < count; out += values[++at] < 256) *out = values[at];
  return out;
}

}  // namespace hf_trie
