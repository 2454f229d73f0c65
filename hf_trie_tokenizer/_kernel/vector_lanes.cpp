// Implements 32 lanes as four groups of eight, each group in the elements of AVX2 vectors.
#include "vector_lanes.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "avx2.hpp"

namespace hf_trie {
namespace {

// The vector lanes use a copy of the trie that has four regions of slots:
//   from 0: a dead block, into which no byte leads.
//   from `kRoot`: the root's children.
//   from `kSecondLevel`: one block for the children of each of the root's children.
//   from `kDeepLevels`: the slots of the original trie.
// The base of a token's first byte thus follows from that byte, and starting a token needs no load.
constexpr uint32_t kRoot = 256, kSecondLevel = 2 * kRoot, kDeepLevels = kSecondLevel + 256 * 256;

// An edge is packed into 32 bits. From the low end, it has the label (8 bits), whether a key ends
// at its node (1 bit), and the base (23 bits).
constexpr uint32_t kEndsKey = 1 << 8, kBaseShift = 9;
constexpr size_t kMaxSlots = size_t{1} << (32 - kBaseShift);

#ifdef AVX2
using Uint32x8 = uint32_t __attribute__((vector_size(32)));
using Mask = int32_t __attribute__((vector_size(32)));
constexpr size_t kGroups = VectorLanes::kLanes / 8;

// Loads four bytes from each of eight indexes of a table. On AMD CPUs, these scalar loads are
// faster than the gather instruction.
template <class T>
AVX2 inline Uint32x8 gather(const T* table, const Uint32x8& indexes) {
  const auto at = [&](size_t i) {
    uint32_t value;
    std::memcpy(&value, table + indexes[i], sizeof value);
    return value;
  };
  return Uint32x8{at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)};
}

// Holds the state of eight lanes. A lane loads four bytes of text at a time, so it cannot back up
// at once when it has overshot its match. Instead it waits in slot 0, which has no children, and
// goes on counting the overshoot until `after_four_steps` moves it back.
struct Group {
  // `bytes` holds what is still unread of the four bytes that were loaded from `offset` in the
  // text.
  Uint32x8 offset, bytes;
  Uint32x8 slot, base;
  // The next byte leads to this slot, if the label there agrees.
  Uint32x8 child;
  // This counts the bytes that have been read since the longest match ended.
  Uint32x8 overshoot;

  // Consumes one byte in each lane, given the edges `found` at `child`. For each lane, it returns
  // the slot in which a token ended, or 0 if none did.
  AVX2 Uint32x8 step(Uint32x8 found) {
    const Uint32x8 byte = bytes & 0xFF;
    const Mask has_child = (found & 0xFF) == byte;
    const Uint32x8 ended = slot & ~Uint32x8(has_child), can_restart = Uint32x8(overshoot == 0);
    const Uint32x8 first = (byte << (8 + kBaseShift)) + (kSecondLevel << kBaseShift | kEndsKey);
    const Uint32x8 edge = has_child ? found : first & can_restart;
    slot = has_child ? child : (byte + kRoot) & can_restart;
    base = edge >> kBaseShift;
    overshoot = (overshoot + 1) & Uint32x8((edge & kEndsKey) == 0);
    bytes >>= 8;
    return ended;
  }

  // Advances each lane past its four bytes, and moves each waiting lane back to the end of its last
  // token.
  AVX2 void after_four_steps() {
    const Uint32x8 is_waiting = Uint32x8(slot == 0);
    offset += 4 - (overshoot & is_waiting);
    overshoot &= ~is_waiting;
    base |= kRoot & is_waiting;
  }
};

// Transposes an 8 by 8 matrix, from one vector for each step to one vector for each lane.
AVX2 inline void transpose(const Uint32x8 (&rows)[8], __m256i (&columns)[8]) {
  __m256i twos[8], fours[8];
  for (size_t i = 0; i < 8; i += 2) {
    twos[i] = _mm256_unpacklo_epi32(__m256i(rows[i]), __m256i(rows[i + 1]));
    twos[i + 1] = _mm256_unpackhi_epi32(__m256i(rows[i]), __m256i(rows[i + 1]));
  }
  for (const size_t i : {0u, 1u, 4u, 5u}) {
    fours[i + i % 2] = _mm256_unpacklo_epi64(twos[i], twos[i + 2]);
    fours[i + i % 2 + 1] = _mm256_unpackhi_epi64(twos[i], twos[i + 2]);
  }
  for (size_t i = 0; i < 4; ++i) {
    columns[i] = _mm256_permute2x128_si256(fours[i], fours[i + 4], 0x20);
    columns[i + 4] = _mm256_permute2x128_si256(fours[i], fours[i + 4], 0x31);
  }
}

// Forces the groups into memory. A gather then loads its indexes, which is cheaper than extracting
// them from a register.
inline void keep_in_memory(Group (&groups)[kGroups]) { asm("" : "+m"(groups)); }

// Takes eight steps in every lane, and appends the slots of the finished tokens to each lane's
// trail.
AVX2 inline void advance(const uint32_t* edges, const uint8_t* text, Group (&groups)[kGroups],
                         uint32_t** trails) {
  Uint32x8 ended[kGroups][8];
  for (size_t first = 0; first < 8; first += 4) {
    keep_in_memory(groups);
    for (Group& group : groups) group.bytes = gather(text, group.offset);
    for (size_t n = first; n < first + 4; ++n) {
      for (Group& group : groups) group.child = group.base ^ (group.bytes & 0xFF);
      keep_in_memory(groups);
      // All loads are issued before any step, so that their cache misses overlap.
      Uint32x8 found[kGroups];
#pragma GCC unroll 8
      for (size_t i = 0; i < kGroups; ++i) found[i] = gather(edges, groups[i].child);
#pragma GCC unroll 8
      for (size_t i = 0; i < kGroups; ++i) ended[i][n] = groups[i].step(found[i]);
    }
    for (Group& group : groups) group.after_four_steps();
  }
  for (size_t i = 0; i < kGroups; ++i) {
    __m256i lanes[8];
    transpose(ended[i], lanes);
    for (const __m256i slots : lanes) {
      *trails = store_where(_mm256_cmpgt_epi32(slots, _mm256_setzero_si256()), slots, *trails);
      ++trails;
    }
  }
}

// Advances the lanes until nearly all have passed the start of the next lane, one is near the end
// of the text, or the steps are used up. Returns the tokens that each lane has finished.
AVX2 std::array<Guess, VectorLanes::kLanes> run_lanes(const Trie& trie, const uint32_t* edges,
                                                      const uint32_t* matches, const uint8_t* text,
                                                      uint32_t size, uint32_t stride,
                                                      VectorLanes::Trails& trails) {
  Group groups[kGroups] = {};
  Uint32x8 goals[kGroups];
  uint32_t* ends[VectorLanes::kLanes];
  for (uint32_t i = 0; i < VectorLanes::kLanes; ++i) {
    groups[i / 8].offset[i % 8] = i * stride;
    groups[i / 8].base[i % 8] = kRoot;
    goals[i / 8][i % 8] = (i + 1) * stride + 4;
    ends[i] = trails[i];
  }
  const size_t max_steps = std::min<size_t>(VectorLanes::kMaxSteps, 2 * stride);
  for (size_t steps = 0; steps < max_steps; steps += 8) {
    int behind = 0, at_end = 0;
    for (size_t i = 0; i < kGroups; ++i) {
      behind += __builtin_popcount(bits_of(__m256i(Mask(groups[i].offset) < Mask(goals[i]))));
      at_end |= bits_of(__m256i(Mask(groups[i].offset + 8) > static_cast<int32_t>(size))) != 0;
    }
    // The scalar cursor finishes the last few slow lanes more cheaply than more vector steps would.
    if (behind <= 3 || at_end) break;
    advance(edges, text, groups, ends);
  }
  std::array<Guess, VectorLanes::kLanes> guesses;
  for (size_t i = 0; i < guesses.size(); ++i) {
    const uint32_t slot = groups[i / 8].slot[i % 8], match = matches[slot];
    const size_t unfinished = slot == 0 ? 0 : trie.length(node::id(match)) + node::overshoot(match);
    guesses[i] = {text + i * stride, text + groups[i / 8].offset[i % 8] - unfinished, trails[i],
                  ends[i]};
  }
  return guesses;
}
#endif

}  // namespace

VectorLanes::VectorLanes(const Trie& trie) {
  if (!has_avx2() || kDeepLevels + trie.size() > kMaxSlots) return;
  edges_.repeat(0, kDeepLevels + trie.size());
  matches_.repeat(0, edges_.size());
  const node::Bits* const nodes = trie.nodes();
  const auto copy = [&](node::Bits from, size_t slot, uint32_t base) {
    matches_[slot] = node::match(from);
    edges_[slot] = node::label(from) | base << kBaseShift;
    if (node::overshoot(node::match(from)) == 0) edges_[slot] |= kEndsKey;
  };
  const auto copy_deep = [&](node::Bits from, size_t slot) {
    copy(from, slot, kDeepLevels + node::base(from));
  };
  for (uint32_t first = 0; first < 256; ++first) {
    // From base 0, the byte `first` leads to this slot, so any other label makes it a dead end.
    edges_[first] = first ^ 1;
    copy(nodes[first], kRoot + first, kSecondLevel + 256 * first);
    for (uint32_t second = 0; second < 256; ++second) {
      copy_deep(nodes[node::base(nodes[first]) ^ second], kSecondLevel + 256 * first + second);
    }
  }
  for (size_t slot = 0; slot < trie.size(); ++slot) copy_deep(nodes[slot], kDeepLevels + slot);
}

bool VectorLanes::can_run() const { return edges_.size() != 0 && uses_avx2(); }

std::array<Guess, VectorLanes::kLanes> VectorLanes::guess([[maybe_unused]] const Trie& trie,
                                                          [[maybe_unused]] std::string_view text,
                                                          [[maybe_unused]] size_t stride,
                                                          [[maybe_unused]] Trails& trails) const {
#ifdef AVX2
  return run_lanes(trie, edges_.data(), matches_.data(),
                   reinterpret_cast<const uint8_t*>(text.data()),
                   static_cast<uint32_t>(std::min(text.size(), 2 * kLanes * kMaxStride)),
                   static_cast<uint32_t>(stride), trails);
#else
  throw std::logic_error("this build has no vector lanes");
#endif
}

}  // namespace hf_trie
