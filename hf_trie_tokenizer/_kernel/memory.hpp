// Gives the CPU and the operating system hints about memory. No hint changes a result.
#pragma once

#include <cstdint>
#include <cstdlib>

#ifdef __linux__
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace hf_trie {

// Starts to load the byte at `start + offset` into the cache. The address need not be valid.
inline void prefetch([[maybe_unused]] const void* start, [[maybe_unused]] size_t offset) {
#ifdef __GNUC__
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(start) + offset));
#endif
}

// Works like `realloc`, but asks for huge pages from 4 MiB on, as NumPy does. Page faults would
// otherwise take a large share of a call.
inline void* grow_memory(void* memory, size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = size_t{1} << 21, kMallocHeader = 32;
  if (bytes < 2 * kHugePage) return std::realloc(memory, bytes);
  // The size is rounded up, because a mapping of whole huge pages stays aligned when it moves.
  memory = std::realloc(memory, ((bytes + kMallocHeader) | (kHugePage - 1)) + 1 - kMallocHeader);
  if (memory == nullptr) return nullptr;
  // The advice covers the whole allocation. Advice on a part would split the mapping, and `realloc`
  // could then move it only by copying.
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
