// Encodes a batch of texts, or one long text, in cache-sized parts and on several threads.
#pragma once

#include "encoder.hpp"

namespace hf_trie {

struct BatchOptions {
  Recognize recognize = Recognize::kOrdinary;
  bool offsets = false;
  // With `count_only`, the bounds are computed but no token is stored.
  bool count_only = false;
  // Only the first `limit` ids of each text are kept, and little text is read beyond them.
  size_t limit = SIZE_MAX;
  size_t threads = 1;
  // A part is the text that goes through all stages together. Its size, in code units, is chosen so
  // that it stays in the CPU cache.
  size_t part_size = 0;
  // These are false where the texts are chunks of a stream, with more text before or after them.
  bool starts_text = true, ends_text = true;
  // The calling thread calls `poll` now and then. It may throw to cancel the batch.
  Poll poll = [] {};
};

struct Batch {
  Tokens tokens;
  Buffer<int64_t> bounds;  // Text i has the tokens from `bounds[i]` to `bounds[i + 1]`.

  size_t rows() const { return bounds.size() - 1; }
  size_t length(size_t row) const { return static_cast<size_t>(bounds[row + 1] - bounds[row]); }
  const Id* ids(size_t row) const { return tokens.ids.data() + bounds[row]; }
};

// Returns the tokens of all texts, end to end. The ids do not depend on `threads` or `part_size`.
// This function touches no Python object, so the caller may release the GIL.
Batch encode_batch(const Encoder& encoder, const std::vector<Text>& texts,
                   const BatchOptions& options);

}  // namespace hf_trie
