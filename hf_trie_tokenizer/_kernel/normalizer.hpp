// Declares the normalizer, which rewrites the text between added tokens before it is matched.
#pragma once

#include <memory>

#include "buffer.hpp"
#include "utf8.hpp"

namespace hf_trie {

// A rewriter is one pass of a normalizer, such as NFC, lowercasing or a character map.
class Rewriter {
 public:
  virtual ~Rewriter() = default;
  // Returns the rewritten text. The result is a view of `out`, or `text` itself if nothing changes.
  virtual Traced rewrite(const Traced& text, TracedBuffer& out) const = 0;
  // Returns true only if the text on the two sides of a cut between these characters can be
  // rewritten separately, with the same result.
  virtual bool separates(char32_t left, char32_t right) const = 0;
};

struct Normalizer {
  // There is an output buffer for each of the two rewriters, and one for collapsing spaces.
  using Scratch = std::array<TracedBuffer, 3>;

  // There are at most two rewriters, and only the first may let neighbouring characters interact.
  std::vector<std::shared_ptr<const Rewriter>> rewriters;
  // This is SentencePiece's rule: each run of spaces becomes one space, and the spaces at both ends
  // of the whole text are removed.
  bool collapse_spaces = false;

  // Returns the normalized text, as a view of `text` or of `scratch`. The flags say whether `text`
  // is at the start and at the end of the whole text.
  Traced normalize(Traced text, bool starts_text, bool ends_text, Scratch& scratch) const;
  bool separates(char32_t left, char32_t right) const {
    return rewriters.empty() || rewriters[0]->separates(left, right);
  }
};

}  // namespace hf_trie
