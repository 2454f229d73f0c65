// What the files of bindings share.
#pragma once

#include "batch.hpp"
#include "gil.hpp"
#include "objects.hpp"

namespace hf_trie {

// The encoder, and the size of part that it works in.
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

// Encodes the texts, without the GIL if they are long.
inline Batch run_batch(const Encoder& encoder, const std::vector<Text>& texts,
                       BatchOptions options) {
  ReleasedGil released(total_size(texts));
  options.poll = [&released] { released.check_signals(); };
  return encode_batch(encoder, texts, options);
}

// Gives the bytes of all rows that have ids, each between `before` and `after`, and their lengths.
nb::tuple to_documents(const Batch& batch, const std::vector<Id>& before,
                       const std::vector<Id>& after, bool is_wide);

void bind_rows(nb::module_& module);
void bind_training(nb::module_& module);

}  // namespace hf_trie
