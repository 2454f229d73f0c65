// Lets long work be cancelled, as by Ctrl-C.
#pragma once

#include <cstddef>
#include <functional>

namespace hf_trie {

// May throw to cancel the work.
using Poll = std::function<void()>;

// One for each thread.
struct Watch {
  static constexpr size_t kInterval = size_t{1} << 18;

  Poll poll;
  size_t unreported = 0;

  void passed(size_t bytes) {
    if ((unreported += bytes) < kInterval || !poll) return;
    unreported = 0;
    poll();
  }
};

}  // namespace hf_trie
