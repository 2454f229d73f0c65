// What is done to ordinary text before it is matched.
#pragma once

#include <memory>

#include "buffer.hpp"
#include "utf8.hpp"

namespace hf_trie {

class Rewriter {
 public:
  virtual ~Rewriter() = default;
  // Returns `text` itself where it can, or else a view of `out`.
  virtual Traced rewrite(const Traced& text, TracedBuffer& out) const = 0;
  // Whether what comes before a cut between these characters never affects what comes after.
  virtual bool separates(char32_t left, char32_t right) const = 0;
};

struct Normalizer {
  using Scratch = std::array<TracedBuffer, 3>;

  // At most two, and only the first may let neighbouring characters interact.
  std::vector<std::shared_ptr<const Rewriter>> rewriters;
  // SentencePiece's rule: runs of spaces become one, and none at the two ends of the whole text.
  bool collapse_spaces = false;

  Traced normalize(Traced text, bool starts_text, bool ends_text, Scratch& scratch) const;
  bool separates(char32_t left, char32_t right) const {
    return rewriters.empty() || rewriters[0]->separates(left, right);
  }
};

}  // namespace hf_trie
