// What the two files of bindings share.
#pragma once

#include "batch.hpp"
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

void bind_training(nb::module_& module);

}  // namespace hf_trie
