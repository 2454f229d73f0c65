// Hints to the CPU and the system about memory. None of them changes a result.
#pragma once

#include <cstdint>
#include <cstdlib>

#ifdef __linux__
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace hf_trie {

// Starts to load a byte that will be read soon. It may lie past the end of the object.
inline void prefetch([[maybe_unused]] const void* start, [[maybe_unused]] size_t offset) {
#ifdef __GNUC__
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(start) + offset));
#endif
}

// `realloc` that asks for huge pages, as NumPy does and from the same size on. Page faults could
// otherwise take a third of a call.
inline void* grow_memory(void* memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{1} << 21, kMallocHeader = 32;
  if (bytes < 2 * kHugePage) return std::realloc(memory, bytes);
  // A mapping of whole huge pages stays aligned when it moves.
  memory = std::realloc(memory, ((bytes + kMallocHeader) | (kHugePage - 1)) + 1 - kMallocHeader);
  if (memory == nullptr) return nullptr;
  // All of it: advice on a part would split the mapping, which could then only move by copying.
  const auto address = reinterpret_cast<uintptr_t>(memory);
  const size_t offset = address % static_cast<size_t>(sysconf(_SC_PAGESIZE));
  madvise(reinterpret_cast<void*>(address - offset), offset + malloc_usable_size(memory),
          MADV_HUGEPAGE);
  return memory;
#else
  return std::realloc(memory, bytes);
#endif
}

}  // namespace hf_trie
