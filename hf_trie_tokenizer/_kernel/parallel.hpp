// Threads that last for one call, so that a fork finds no pool to inherit.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <future>
#include <vector>

#include "watch.hpp"

namespace hf_trie {

// Runs `work(index, watch)` for each index. Only the calling thread's watch leads to `poll`.
// The first exception stops all threads at their next polls, and is thrown on.
template <class Work>
void run_parallel(size_t count, size_t threads, const Poll& poll, Work work) {
  constexpr std::chrono::milliseconds kPatience{50};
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
      Watch watch{[&] {
        if (failed) throw std::exception();
        if (is_calling_thread) poll();
      }};
      for (size_t index; !failed && (index = next++) < count;) work(index, watch);
    });
  };
  std::vector<std::future<void>> helpers;
  try {
    while (!failed && helpers.size() + 1 < std::min(count, threads)) {
      helpers.push_back(std::async(std::launch::async, drain, false));
      // With more threads than cores, starting them can take as long as the work.
      guarded(poll);
    }
  } catch (const std::exception&) {
    // The threads that did start do all of the work.
  }
  drain(true);
  for (const std::future<void>& helper : helpers) {
    while (helper.wait_for(kPatience) != std::future_status::ready) guarded(poll);
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace hf_trie
