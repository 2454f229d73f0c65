// One cursor in a trie waits on every load and mispredicts at every token. So several lanes match
// different stretches of the text in turn, without branches, each guessing that a token starts
// where it does. Greedy matching has no memory: once the true segmentation reaches one of a lane's
// token boundaries, the rest of that lane is true too. `Trie::scan` bridges the gaps.
//
// Lanes back up after a near miss, but get a fixed number of steps, so time stays linear.
#include "matcher.hpp"

#include <algorithm>
#include <array>

namespace hf_trie {
namespace {

constexpr size_t kLanes = 5;
constexpr size_t kMinStride = 20, kMaxStride = 1024;
constexpr size_t kStepsPerByte = 2;

struct Lane {
  node::Bits node;      // Where the bytes read since the last token lead.
  const uint8_t* next;  // The first byte not read.
  uint32_t* out;
};

// Reads one byte. If the match cannot take it, keeps the match and starts the next one.
inline void step(const node::Bits* nodes, Lane& lane) {
  const uint8_t* next = lane.next;
  const uint32_t byte = *next;
  node::Bits child = nodes[node::base(lane.node) ^ byte];
  const uint32_t match = node::match(lane.node);
  const uint8_t* const restart = next - node::overshoot(match);
  uint32_t* out = lane.out;
  *out = match;
#if defined(__x86_64__) && defined(__GNUC__) && !defined(HF_TRIE_PORTABLE)
  // Compilers turn three selects on one condition into the very branch that lanes exist to avoid.
  asm("cmpb %b[byte], %b[child]\n\t"
      "cmovne %[first], %[child]\n\t"
      "cmovne %[restart], %[next]\n\t"
      "cmovne %[bumped], %[out]"
      : [child] "+&r"(child), [next] "+&r"(next), [out] "+&r"(out)
      :
      [byte] "r"(byte), [first] "m"(nodes[*restart]), [restart] "r"(restart), [bumped] "r"(out + 1)
      : "cc");
#else
  const uint64_t missed = node::label(child) != byte;
  child ^= (child ^ nodes[*restart]) & (0 - missed);
  next -= node::overshoot(match) & (0 - missed);
  out += missed;
#endif
  lane = {child, next + 1, out};
}

// The tokens of a stretch of text, if one starts at `begin`.
struct Guess {
  const uint8_t *begin, *end;
  const uint32_t *first, *last;
};

using LaneOutput = std::array<std::array<uint32_t, kStepsPerByte * kMaxStride + 16>, kLanes>;

std::array<Guess, kLanes> guess(const Trie& trie, const uint8_t* begin, size_t size,
                                LaneOutput& output) {
  const node::Bits* const nodes = trie.nodes();
  const size_t stride = (size - 4) / kLanes;
  std::array<Lane, kLanes> lanes;
  for (size_t i = 0; i < kLanes; ++i) {
    lanes[i] = {nodes[begin[i * stride]], begin + i * stride + 1, output[i].data()};
  }
  for (size_t budget = kStepsPerByte * stride;;) {
    // A step reads at most one new byte, so these steps need no bounds checks.
    const uint8_t* furthest = begin;
    for (const Lane& lane : lanes) furthest = std::max(furthest, lane.next);
    const size_t steps = std::min(budget, static_cast<size_t>(begin + size - furthest));
    if (steps < 4) break;
    budget -= steps;
    for (size_t n = 0; n < steps; ++n) {
      for (Lane& lane : lanes) step(nodes, lane);
    }
  }
  std::array<Guess, kLanes> guesses;
  for (size_t i = 0; i < kLanes; ++i) {
    const uint32_t match = node::match(lanes[i].node);
    const size_t unfinished = trie.length(node::id(match)) + node::overshoot(match);
    guesses[i] = {begin + i * stride, lanes[i].next - unfinished, output[i].data(), lanes[i].out};
  }
  return guesses;
}

}  // namespace

Id* match(const Trie& trie, std::string_view text, Id* out) {
  const auto* at = reinterpret_cast<const uint8_t*>(text.data());
  const uint8_t* const end = at + text.size();
  const auto emit = [&out](Id id) { *out++ = id; };
  LaneOutput output;
  while (static_cast<size_t>(end - at) >= kLanes * kMinStride) {
    const size_t left = static_cast<size_t>(end - at);
    const size_t windows = (left - 1) / (kLanes * kMaxStride) + 1;
    for (Guess lane : guess(trie, at, left / windows, output)) {
      at = trie.scan(at, end, emit, [&](const uint8_t* boundary) {
        if (boundary >= lane.end) return true;
        while (lane.begin < boundary) lane.begin += trie.length(node::id(*lane.first++));
        return lane.begin == boundary && boundary < lane.end;
      });
      if (at >= lane.end) continue;
      out = std::transform(lane.first, lane.last, out, node::id);
      at = lane.end;
    }
  }
  trie.scan(at, end, emit, [](const uint8_t*) { return false; });
  return out;
}

}  // namespace hf_trie
