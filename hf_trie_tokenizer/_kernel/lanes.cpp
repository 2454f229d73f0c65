// Implements greedy matching with lanes. `docs/architecture.md` has the proof and a traced example.
//
// A single cursor in a trie waits for every load, and mispredicts a branch at every token. A lane
// is a branch-free cursor, and several lanes advance in turn through different regions of the text,
// so that their loads overlap. Each lane guesses that a token starts at its first byte. Greedy
// matching keeps no state between tokens, so once the true tokenization reaches one of a lane's
// token boundaries, the rest of that lane is correct. `Trie::scan` matches the gaps.
//
// A lane rereads bytes when it has walked past its longest match. It gets a fixed number of steps
// for each byte, so the total time stays linear.
#include "lanes.hpp"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "vectors.hpp"

namespace hf_trie {
namespace {

constexpr size_t kLanes = 8;
// The stride is the distance in bytes between the starts of neighbouring lanes.
constexpr size_t kMinStride = 14, kMinVectorStride = 48, kMaxStride = 512;
constexpr size_t kStepsPerByte = 2;

// A trail records the slot that a lane is in after each step. A slot below 256 is a child of the
// root, and so marks the start of a token.
using Trail = std::array<uint32_t, kStepsPerByte * kMaxStride + 16>;

// Advances one lane, which is in `slot` and reads `text[offset]`, and returns its new slot. If the
// node has no child for that byte, the token ends at the node's longest match: `offset` moves back
// by the overshoot, and the byte there starts the next token. This is `node::descend` without a
// branch.
//
// All lanes share `text`, which the caller advances by one byte in each step, so `offset` changes
// only when the lane backs up.
inline uint32_t step(const node::Bits* nodes, size_t slot, const uint8_t* text, ptrdiff_t& offset) {
  const size_t byte = text[offset];
  size_t child = node::base(nodes[slot]) ^ byte;
  const ptrdiff_t restart = offset - node::overshoot(node::match(nodes[slot]));
  const size_t first = text[restart];
#if defined(__x86_64__) && defined(__GNUC__) && !defined(HF_TRIE_PORTABLE)
  // Compilers turn two selects on one condition into a branch, which lanes exist to avoid.
  asm("cmpb %b[byte], %[node]\n\t"
      "cmovne %[restart], %[offset]\n\t"
      "cmovne %[first], %[child]"
      : [child] "+r"(child), [offset] "+&r"(offset)
      : [byte] "r"(byte), [node] "m"(nodes[child]), [first] "r"(first), [restart] "r"(restart)
      : "cc");
#else
  const ptrdiff_t missed = -ptrdiff_t{node::label(nodes[child]) != byte};
  child ^= (child ^ first) & static_cast<size_t>(missed);
  offset ^= (offset ^ restart) & missed;
#endif
  return static_cast<uint32_t>(child);
}

// Runs the steps [from, to) of all lanes. The fold expression unrolls the loop over the lanes, so
// that their offsets stay in registers.
template <size_t... kLane>
void run_steps(const node::Bits* nodes, const uint8_t* begin, size_t from, size_t to,
               std::array<ptrdiff_t, kLanes>& offsets, std::array<Trail, kLanes>& trails,
               std::index_sequence<kLane...>) {
  ptrdiff_t lane_offsets[] = {offsets[kLane]...};
  for (size_t n = from; n < to; ++n) {
    ((trails[kLane][n + 1] = step(nodes, trails[kLane][n], begin + n, lane_offsets[kLane])), ...);
  }
  offsets = {lane_offsets[kLane]...};
}

// Runs eight lanes, spaced evenly over the `size` bytes at `begin`, and returns the tokens that
// each has finished. The results point into `trails`.
std::array<Guess, kLanes> guess_with_scalar_lanes(const Trie& trie, const uint8_t* begin,
                                                  size_t size, std::array<Trail, kLanes>& trails) {
  const node::Bits* const nodes = trie.nodes();
  const size_t stride = (size - 4) / kLanes;
  std::array<ptrdiff_t, kLanes> offsets;
  for (size_t i = 0; i < kLanes; ++i) {
    trails[i][0] = begin[i * stride];
    offsets[i] = static_cast<ptrdiff_t>(i * stride + 1);
  }
  size_t steps = 0;
  for (;;) {
    // A step advances by at most one byte, so the steps up to `limit` need no bounds checks.
    ptrdiff_t furthest = 0;
    for (const ptrdiff_t offset : offsets) furthest = std::max(furthest, offset);
    const size_t limit = std::min(kStepsPerByte * stride, size - static_cast<size_t>(furthest));
    if (limit < steps + 4) break;
    run_steps(nodes, begin, std::exchange(steps, limit), limit, offsets, trails,
              std::make_index_sequence<kLanes>());
  }
  std::array<Guess, kLanes> guesses;
  for (size_t i = 0; i < kLanes; ++i) {
    uint32_t* const trail = trails[i].data();
    // The token that the lane is still reading might grow, so the guess ends where it starts.
    const uint32_t match = node::match(nodes[trail[steps]]);
    const size_t unfinished = trie.length(node::id(match)) + node::overshoot(match);
    guesses[i] = {begin + i * stride, begin + steps + offsets[i] - unfinished, trail,
                  keep_token_ends(trail, steps)};
  }
  return guesses;
}

// Produces the true tokenization. `at` is always a true token boundary, and the ids of all text
// before it have been written before `out`.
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

  // Scans until it reaches a token boundary that the lane has too, and then copies the rest of the
  // lane's tokens. If the scan reaches the lane's end first, the lane is ignored. `id_in` maps one
  // of the lane's slots to its id.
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

// Returns the size of the next chunk, if `left` is divided evenly into the fewest chunks that are
// no larger than `max_size`.
size_t next_chunk_size(size_t left, size_t max_size) { return left / ((left - 1) / max_size + 1); }

void match_with_vector_lanes(const VectorLanes& lanes, Cursor& cursor) {
  constexpr size_t kCount = VectorLanes::kLanes;
  if (cursor.left() < kCount * kMinVectorStride) return;
  // The trails are on the heap, because they are too large for the stack of some threads.
  const std::unique_ptr<VectorLanes::Trails[]> trails(new VectorLanes::Trails[1]);
  while (cursor.left() >= kCount * kMinVectorStride) {
    // An eighth of a stride is left after the last lane, so that it does not reach the end of the
    // text, and stop all lanes, before the others are done.
    const size_t stride =
        next_chunk_size(8 * cursor.left() / (8 * kCount + 1), VectorLanes::kMaxStride);
    const std::string_view text(reinterpret_cast<const char*>(cursor.at), cursor.left());
    for (const Guess& lane : lanes.guess(cursor.trie, text, stride, trails[0])) {
      cursor.follow(lane, [&lanes](uint32_t slot) { return lanes.id_in(slot); });
    }
  }
}

void match_with_scalar_lanes(Cursor& cursor) {
  const auto id_in = [nodes = cursor.trie.nodes()](uint32_t slot) {
    return node::id(node::match(nodes[slot]));
  };
  std::array<Trail, kLanes> trails;
  while (cursor.left() >= kLanes * kMinStride) {
    const size_t size = next_chunk_size(cursor.left(), kLanes * kMaxStride);
    for (const Guess& lane : guess_with_scalar_lanes(cursor.trie, cursor.at, size, trails))
      cursor.follow(lane, id_in);
  }
}

}  // namespace

Id* LanedTrie::match(std::string_view text, Id* out) const {
  const auto* const begin = reinterpret_cast<const uint8_t*>(text.data());
  Cursor cursor{*this, begin, begin + text.size(), out};
  // Each method leaves a remainder that is too short for it to the next.
  if (vector_lanes_.can_run()) match_with_vector_lanes(vector_lanes_, cursor);
  match_with_scalar_lanes(cursor);
  cursor.scan([](const uint8_t*) { return false; });
  return cursor.out;
}

}  // namespace hf_trie
