// One cursor in a trie waits on every load and mispredicts at every token. So several lanes match
// different stretches of the text in turn, without branches, each guessing that a token starts
// where it does. Greedy matching has no memory: once the true segmentation reaches one of a lane's
// token boundaries, the rest of that lane is true too. `Trie::scan` bridges the gaps.
//
// Lanes back up after a near miss, but get a fixed number of steps, so time stays linear.
#include "lanes.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "vectors.hpp"

namespace hf_trie {
namespace {

constexpr size_t kLanes = 8;
constexpr size_t kMinStride = 14, kMinVectorStride = 48, kMaxStride = 512;
constexpr size_t kStepsPerByte = 2;

// The slot that a lane is in after each step. Those below 256 are the first of a token.
using Trail = std::array<uint32_t, kStepsPerByte * kMaxStride + 16>;

// Reads `text[place]`. If the match cannot take that byte, goes back to start the next match.
// All lanes share `text`, which moves on by one for each step.
inline uint32_t step(const node::Bits* nodes, size_t slot, const uint8_t* text, ptrdiff_t& place) {
  const size_t byte = text[place];
  size_t child = node::base(nodes[slot]) ^ byte;
  const ptrdiff_t restart = place - node::overshoot(node::match(nodes[slot]));
  const size_t first = text[restart];
#if defined(__x86_64__) && defined(__GNUC__) && !defined(HF_TRIE_PORTABLE)
  // Compilers turn two selects on one condition into the very branch that lanes exist to avoid.
  asm("cmpb %b[byte], %[node]\n\t"
      "cmovne %[restart], %[place]\n\t"
      "cmovne %[first], %[child]"
      : [child] "+r"(child), [place] "+&r"(place)
      : [byte] "r"(byte), [node] "m"(nodes[child]), [first] "r"(first), [restart] "r"(restart)
      : "cc");
#else
  const ptrdiff_t missed = -ptrdiff_t{node::label(nodes[child]) != byte};
  child ^= (child ^ first) & static_cast<size_t>(missed);
  place ^= (place ^ restart) & missed;
#endif
  return static_cast<uint32_t>(child);
}

// Takes the steps from `from` to `to`. Spelled out for each lane, so that places are in registers.
template <size_t... kLane>
void run(const node::Bits* nodes, const uint8_t* begin, size_t from, size_t to,
         std::array<ptrdiff_t, kLanes>& places, std::array<Trail, kLanes>& trails,
         std::index_sequence<kLane...>) {
  ptrdiff_t held[] = {places[kLane]...};
  for (size_t n = from; n < to; ++n) {
    ((trails[kLane][n + 1] = step(nodes, trails[kLane][n], begin + n, held[kLane])), ...);
  }
  places = {held[kLane]...};
}

std::array<Guess, kLanes> guess(const Trie& trie, const uint8_t* begin, size_t size,
                                std::array<Trail, kLanes>& trails) {
  const node::Bits* const nodes = trie.nodes();
  const size_t stride = (size - 4) / kLanes;
  std::array<ptrdiff_t, kLanes> places;
  for (size_t i = 0; i < kLanes; ++i) {
    trails[i][0] = begin[i * stride];
    places[i] = static_cast<ptrdiff_t>(i * stride + 1);
  }
  size_t steps = 0;
  for (;;) {
    // A step reads at most one new byte, so up to here the steps need no bounds checks.
    ptrdiff_t furthest = 0;
    for (const ptrdiff_t place : places) furthest = std::max(furthest, place);
    const size_t limit = std::min(kStepsPerByte * stride, size - static_cast<size_t>(furthest));
    if (limit < steps + 4) break;
    run(nodes, begin, std::exchange(steps, limit), limit, places, trails,
        std::make_index_sequence<kLanes>());
  }
  std::array<Guess, kLanes> guesses;
  for (size_t i = 0; i < kLanes; ++i) {
    uint32_t* const trail = trails[i].data();
    const uint32_t match = node::match(nodes[trail[steps]]);
    const size_t unfinished = trie.length(node::id(match)) + node::overshoot(match);
    guesses[i] = {begin + i * stride, begin + steps + places[i] - unfinished, trail,
                  keep_before_bytes(trail, steps)};
  }
  return guesses;
}

// The true segmentation, which has come as far as `at`.
struct Cursor {
  const Trie& trie;
  const uint8_t *at, *end;
  Id* out;

  size_t left() const { return static_cast<size_t>(end - at); }

  template <class Stop>
  void scan(Stop stop) {
    Id* next = out;
    at = trie.scan(at, end, [&next](Id id) { *next++ = id; }, stop);
    out = next;
  }

  // Goes on until it meets one of the lane's boundaries, and from there takes the lane's tokens.
  template <class IdIn>
  void follow(Guess lane, IdIn id_in) {
    scan([&](const uint8_t* boundary) {
      if (boundary >= lane.end) return true;
      while (lane.begin < boundary) lane.begin += trie.length(id_in(*lane.first++));
      return lane.begin == boundary && boundary < lane.end;
    });
    if (at >= lane.end) return;
    out = std::transform(lane.first, lane.last, out, id_in);
    at = lane.end;
  }
};

// Equal shares of what is left, each no larger than `most`.
size_t next_share(size_t left, size_t most) { return left / ((left - 1) / most + 1); }

void follow_vector_lanes(const VectorLanes& lanes, Cursor& cursor) {
  constexpr size_t kCount = VectorLanes::kLanes;
  if (cursor.left() < kCount * kMinVectorStride) return;
  // Too large for the stack of some threads.
  const std::unique_ptr<VectorLanes::Trails[]> trails(new VectorLanes::Trails[1]);
  while (cursor.left() >= kCount * kMinVectorStride) {
    // An eighth of a stride is spare, so that the last lane need not stop before the others are
    // done.
    const size_t stride = next_share(8 * cursor.left() / (8 * kCount + 1), VectorLanes::kMaxStride);
    const std::string_view text(reinterpret_cast<const char*>(cursor.at), cursor.left());
    for (const Guess& lane : lanes.guess(cursor.trie, text, stride, trails[0])) {
      cursor.follow(lane, [&lanes](uint32_t slot) { return lanes.id_in(slot); });
    }
  }
}

void follow_plain_lanes(Cursor& cursor) {
  const auto id_in = [nodes = cursor.trie.nodes()](uint32_t slot) {
    return node::id(node::match(nodes[slot]));
  };
  std::array<Trail, kLanes> trails;
  while (cursor.left() >= kLanes * kMinStride) {
    const size_t size = next_share(cursor.left(), kLanes * kMaxStride);
    for (const Guess& lane : guess(cursor.trie, cursor.at, size, trails))
      cursor.follow(lane, id_in);
  }
}

}  // namespace

Id* LanedTrie::match(std::string_view text, Id* out) const {
  const auto* const begin = reinterpret_cast<const uint8_t*>(text.data());
  Cursor cursor{*this, begin, begin + text.size(), out};
  if (vector_lanes_.can_run()) follow_vector_lanes(vector_lanes_, cursor);
  follow_plain_lanes(cursor);
  cursor.scan([](const uint8_t*) { return false; });
  return cursor.out;
}

}  // namespace hf_trie
