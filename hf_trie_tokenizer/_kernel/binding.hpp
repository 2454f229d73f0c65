// Declares what `binding.cpp`, `rows_binding.cpp` and `training_binding.cpp` share.
#pragma once

#include "batch.hpp"
#include "gil.hpp"
#include "objects.hpp"

namespace hf_trie {

// Python sees this struct as `Encoder`. It pairs an encoder with the part size for its batches.
struct BoundEncoder {
  Encoder encoder;
  size_t part_size;

  BatchOptions options(int recognize, size_t threads, std::optional<size_t> limit) const {
    BatchOptions made;
    made.recognize = static_cast<Recognize>(recognize);
    made.threads = threads;
    made.limit = limit.value_or(SIZE_MAX);
    made.part_size = part_size;
    return made;
  }
};

inline size_t total_size(const std::vector<Text>& texts) {
  size_t total = 0;
  for (const Text& text : texts) total += text.size;
  return total;
}

// Calls `encode_batch`, releases the GIL if the texts are long, and lets Ctrl-C cancel the work.
inline Batch run_batch(const Encoder& encoder, const std::vector<Text>& texts,
                       BatchOptions options) {
  ReleasedGil released(total_size(texts));
  options.poll = [&released] { released.check_signals(); };
  return encode_batch(encoder, texts, options);
}

// Serializes a batch for a shard. Each non-empty row becomes a document: the ids of `before`, of
// the row, and of `after`. Returns the documents as little-endian integers, of 32 bits if
// `is_32_bit` and otherwise 16, and an array with the number of ids in each.
nb::tuple to_documents(const Batch& batch, const std::vector<Id>& before,
                       const std::vector<Id>& after, bool is_32_bit);

void bind_rows(nb::module_& module);
void bind_training(nb::module_& module);

}  // namespace hf_trie
