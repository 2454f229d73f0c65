// Many texts, or one long one, in small parts and on several threads.
#pragma once

#include "encoder.hpp"

namespace hf_trie {

struct BatchOptions {
  Recognize recognize = Recognize::kOrdinary;
  bool offsets = false;
  bool count_only = false;
  size_t limit = SIZE_MAX;  // Keep only the first ids of each text, and read little further.
  size_t threads = 1;
  size_t part_size = 0;  // In units of text: about what stays in cache on its way through.
  bool starts_text = true, ends_text = true;  // Whether the texts are whole or from a stream.
  Poll poll = [] {};                          // Called now and then, on the calling thread.
};

struct Batch {
  Tokens tokens;
  Buffer<int64_t> bounds;  // Text i has the tokens from `bounds[i]` to `bounds[i + 1]`.

  size_t rows() const { return bounds.size() - 1; }
  size_t length(size_t row) const { return static_cast<size_t>(bounds[row + 1] - bounds[row]); }
  const Id* ids(size_t row) const { return tokens.ids.data() + bounds[row]; }
};

Batch encode_batch(const Encoder& encoder, const std::vector<Text>& texts,
                   const BatchOptions& options);

}  // namespace hf_trie
