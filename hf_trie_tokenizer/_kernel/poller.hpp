// Lets long work be cancelled, for example by Ctrl-C.
#pragma once

#include <cstddef>
#include <functional>

namespace hf_trie {

// Long work calls a poll function now and then, which may throw to cancel the work.
using Poll = std::function<void()>;

// Calls `poll` once for about every `kInterval` bytes of work. Each thread needs its own poller.
struct Poller {
  static constexpr size_t kInterval = size_t{1} << 18;

  Poll poll;
  size_t work_since_poll = 0;

  void count_work(size_t bytes) {
    if ((work_since_poll += bytes) < kInterval || !poll) return;
    work_since_poll = 0;
    poll();
  }
};

}  // namespace hf_trie
