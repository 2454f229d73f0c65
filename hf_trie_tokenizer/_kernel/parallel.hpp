// Runs tasks on threads that last for one call, so that a forked process inherits no thread pool.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <future>
#include <vector>

#include "poller.hpp"

namespace hf_trie {

// Runs `work(index, poller)` for each index below `count`, on at most `threads` threads, of which
// the calling thread is one. Only the calling thread ever calls `poll`. The first exception stops
// the other threads at their next poll, and is rethrown once all have stopped.
template <class Work>
void run_parallel(size_t count, size_t threads, const Poll& poll, Work work) {
  constexpr std::chrono::milliseconds kPollInterval{50};
  std::atomic<size_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;
  const auto guarded = [&](const auto& step) {
    try {
      if (!failed) step();
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  };
  const auto drain = [&](bool is_calling_thread) {
    guarded([&] {
      Poller poller{[&] {
        if (failed) throw std::exception();
        if (is_calling_thread) poll();
      }};
      for (size_t index; !failed && (index = next++) < count;) work(index, poller);
    });
  };
  std::vector<std::future<void>> workers;
  try {
    while (!failed && workers.size() + 1 < std::min(count, threads)) {
      workers.push_back(std::async(std::launch::async, drain, false));
      // With more threads than cores, starting them can take long enough to need a poll.
      guarded(poll);
    }
  } catch (const std::exception&) {
    // If a thread cannot be started, the threads that did start do all of the work.
  }
  drain(true);
  for (const std::future<void>& worker : workers) {
    while (worker.wait_for(kPollInterval) != std::future_status::ready) guarded(poll);
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace hf_trie
