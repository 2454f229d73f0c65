#include "vector_lanes.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "avx2.hpp"

namespace hf_trie {
namespace {

// The slots: a block that no byte leads into, the root's children, a block for the children of each
// of those, and the trie's own. So a lane starts a token by arithmetic, with no second load.
constexpr uint32_t kRoot = 256, kSeconds = 2 * kRoot, kRest = kSeconds + 256 * 256;

// An edge, from the low end: label (8), whether its node ends a key (1), base (23).
constexpr uint32_t kEndsKey = 1 << 8, kBaseShift = 9;
constexpr size_t kMaxSlots = size_t{1} << (32 - kBaseShift);

#ifdef AVX2
using Eight = uint32_t __attribute__((vector_size(32)));
using Mask = int32_t __attribute__((vector_size(32)));
constexpr size_t kGroups = VectorLanes::kLanes / 8;

// Four bytes from each of eight places. AMD's own gather instruction is slower than this.
template <class T>
AVX2 inline Eight gather(const T* table, const Eight& indexes) {
  const auto at = [&](size_t i) {
    uint32_t value;
    std::memcpy(&value, table + indexes[i], sizeof value);
    return value;
  };
  return Eight{at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)};
}

// Eight lanes. They read four bytes at a time, so one that must back up cannot do so at once. It
// goes to slot 0, which leads nowhere, and counts the bytes that pass until the next four.
struct Group {
  Eight place, bytes;  // In the text, and the bytes from there that are still to be read.
  Eight slot, base;
  Eight child;      // Where the next byte leads, if the label there agrees.
  Eight overshoot;  // How many bytes ago the longest match ended.

  // `found` has the edges at `child`. Returns the slot in which each lane has ended a token, or
  // else 0.
  AVX2 Eight step(Eight found) {
    const Eight byte = bytes & 0xFF;
    const Mask takes = (found & 0xFF) == byte;
    const Eight ended = slot & ~Eight(takes), can_restart = Eight(overshoot == 0);
    const Eight first = (byte << (8 + kBaseShift)) + (kSeconds << kBaseShift | kEndsKey);
    const Eight edge = takes ? found : first & can_restart;
    slot = takes ? child : (byte + kRoot) & can_restart;
    base = edge >> kBaseShift;
    overshoot = (overshoot + 1) & Eight((edge & kEndsKey) == 0);
    bytes >>= 8;
    return ended;
  }

  AVX2 void after_four_steps() {
    const Eight is_waiting = Eight(slot == 0);
    place += 4 - (overshoot & is_waiting);
    overshoot &= ~is_waiting;
    base |= kRoot & is_waiting;
  }
};

// From a row for each of eight steps to a row for each of eight lanes.
AVX2 inline void transpose(const Eight (&rows)[8], __m256i (&columns)[8]) {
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

// Then a gather loads its indexes, which is cheaper than taking them out of a register.
inline void keep_in_memory(Group (&groups)[kGroups]) { asm("" : "+m"(groups)); }

// Takes eight steps, and appends the tokens of each lane to its trail.
AVX2 inline void advance(const uint32_t* edges, const uint8_t* text, Group (&groups)[kGroups],
                         uint32_t** trails) {
  Eight ended[kGroups][8];
  for (size_t first = 0; first < 8; first += 4) {
    keep_in_memory(groups);
    for (Group& group : groups) group.bytes = gather(text, group.place);
    for (size_t n = first; n < first + 4; ++n) {
      for (Group& group : groups) group.child = group.base ^ (group.bytes & 0xFF);
      keep_in_memory(groups);
      // All loads come first, so that their cache misses overlap.
      Eight found[kGroups];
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

AVX2 std::array<Guess, VectorLanes::kLanes> run(const Trie& trie, const uint32_t* edges,
                                                const uint32_t* matches, const uint8_t* text,
                                                uint32_t size, uint32_t stride,
                                                VectorLanes::Trails& trails) {
  Group groups[kGroups] = {};
  Eight goals[kGroups];
  uint32_t* ends[VectorLanes::kLanes];
  for (uint32_t i = 0; i < VectorLanes::kLanes; ++i) {
    groups[i / 8].place[i % 8] = i * stride;
    groups[i / 8].base[i % 8] = kRoot;
    goals[i / 8][i % 8] = (i + 1) * stride + 4;
    ends[i] = trails[i];
  }
  const size_t most_steps = std::min<size_t>(VectorLanes::kMaxSteps, 2 * stride);
  for (size_t steps = 0; steps < most_steps; steps += 8) {
    int behind = 0, at_end = 0;
    for (size_t i = 0; i < kGroups; ++i) {
      behind += __builtin_popcount(bits_of(__m256i(Mask(groups[i].place) < Mask(goals[i]))));
      at_end |= bits_of(__m256i(Mask(groups[i].place + 8) > static_cast<int32_t>(size))) != 0;
    }
    // The last few stragglers are cheaper to finish one by one.
    if (behind <= 3 || at_end) break;
    advance(edges, text, groups, ends);
  }
  std::array<Guess, VectorLanes::kLanes> guesses;
  for (size_t i = 0; i < guesses.size(); ++i) {
    const uint32_t slot = groups[i / 8].slot[i % 8], match = matches[slot];
    const size_t unfinished = slot == 0 ? 0 : trie.length(node::id(match)) + node::overshoot(match);
    guesses[i] = {text + i * stride, text + groups[i / 8].place[i % 8] - unfinished, trails[i],
                  ends[i]};
  }
  return guesses;
}
#endif

}  // namespace

VectorLanes::VectorLanes(const Trie& trie) {
  if (!has_vectors() || kRest + trie.size() > kMaxSlots) return;
  edges_.repeat(0, kRest + trie.size());
  matches_.repeat(0, edges_.size());
  const node::Bits* const nodes = trie.nodes();
  const auto copy = [&](node::Bits from, size_t slot, uint32_t base) {
    matches_[slot] = node::match(from);
    edges_[slot] = node::label(from) | base << kBaseShift;
    if (node::overshoot(node::match(from)) == 0) edges_[slot] |= kEndsKey;
  };
  const auto copy_deep = [&](node::Bits from, size_t slot) {
    copy(from, slot, kRest + node::base(from));
  };
  for (uint32_t first = 0; first < 256; ++first) {
    edges_[first] = first ^ 1;  // No byte leads here, since the label is never its own.
    copy(nodes[first], kRoot + first, kSeconds + 256 * first);
    for (uint32_t second = 0; second < 256; ++second) {
      copy_deep(nodes[node::base(nodes[first]) ^ second], kSeconds + 256 * first + second);
    }
  }
  for (size_t slot = 0; slot < trie.size(); ++slot) copy_deep(nodes[slot], kRest + slot);
}

bool VectorLanes::can_run() const { return edges_.size() != 0 && uses_vectors(); }

std::array<Guess, VectorLanes::kLanes> VectorLanes::guess([[maybe_unused]] const Trie& trie,
                                                          [[maybe_unused]] std::string_view text,
                                                          [[maybe_unused]] size_t stride,
                                                          [[maybe_unused]] Trails& trails) const {
#ifdef AVX2
  return run(trie, edges_.data(), matches_.data(), reinterpret_cast<const uint8_t*>(text.data()),
             static_cast<uint32_t>(std::min(text.size(), 2 * kLanes * kMaxStride)),
             static_cast<uint32_t>(stride), trails);
#else
  throw std::logic_error("this build has no vector lanes");
#endif
}

}  // namespace hf_trie
