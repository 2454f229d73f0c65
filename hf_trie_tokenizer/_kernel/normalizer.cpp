// Runs the rewriters of a normalizer, and collapses runs of spaces.
#include "normalizer.hpp"

namespace hf_trie {
namespace {

const ByteSet kSpaces = [] {
  ByteSet set;
  set.add(' ');
  return set;
}();

// Reduces each run of spaces to one, and strips the spaces at the ends of the whole text. Returns a
// slice of `text` if no run is found, and otherwise a view of `out`.
Traced collapse(Traced text, bool starts_text, bool ends_text, TracedBuffer& out) {
  if (starts_text)
    text = text.slice(std::min(text.bytes.find_first_not_of(' '), text.size()), text.size());
  if (ends_text) text = text.slice(0, text.bytes.find_last_not_of(' ') + 1);
  out.restart(text);
  size_t done = 0;
  uint64_t spaces = 0;
  for (size_t at = 0; at < text.size(); at += ByteSet::kBlock) {
    const uint64_t space_before = spaces >> 63;
    spaces = kSpaces.members(text.bytes.substr(at));
    // `extra` marks each space that follows a space. `firsts` and `lasts` mark the ends of its
    // runs.
    const uint64_t extra = spaces & (spaces << 1 | space_before);
    uint64_t firsts = extra & ~(extra << 1), lasts = extra & ~(extra >> 1);
    for (; firsts != 0; firsts &= firsts - 1, lasts &= lasts - 1) {
      out.copy(text.slice(done, at + lowest_bit(firsts)));
      done = at + lowest_bit(lasts) + 1;
    }
  }
  if (done == 0) return text;
  out.copy(text.slice(done, text.size()));
  return out.view();
}

}  // namespace

Traced Normalizer::normalize(Traced text, bool starts_text, bool ends_text,
                             Scratch& scratch) const {
  for (size_t i = 0; i < rewriters.size(); ++i) text = rewriters[i]->rewrite(text, scratch.at(i));
  return collapse_spaces ? collapse(text, starts_text, ends_text, scratch.back()) : text;
}

}  // namespace hf_trie
