// Releases the GIL during long work, in a way that still lets Ctrl-C interrupt the work.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <thread>
#include <utility>

namespace hf_trie {

// The GIL is released for the lifetime of this object.
class ReleasedGil {
 public:
  // `work` is the number of bytes or ids to process. Small work keeps the GIL, because reacquiring
  // it can take a whole thread switch interval, which is far longer than the work.
  explicit ReleasedGil(size_t work) {
    if (work >= 2048) state_ = PyEval_SaveThread();
  }
  ReleasedGil(const ReleasedGil&) = delete;
  ~ReleasedGil() { reacquire(); }

  // Runs Python's signal handlers, at most once in `kCheckInterval`, and throws any exception that
  // they raise. Only the thread that created this object may call it.
  void check_signals() {
    const Clock::time_point now = Clock::now();
    if (next_check_ == Clock::time_point{}) next_check_ = now + kCheckInterval;
    if (now < next_check_) return;
    reacquire();
    std::exception_ptr error;
    if (PyErr_CheckSignals() != 0) error = std::make_exception_ptr(nanobind::python_error());
    state_ = PyEval_SaveThread();
    next_check_ = Clock::now() + kCheckInterval;
    if (error) std::rethrow_exception(error);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kCheckInterval{20};

  void reacquire() {
    try {
      if (state_ != nullptr) PyEval_RestoreThread(std::exchange(state_, nullptr));
    } catch (...) {
      // At exit, Python ends a daemon thread here by unwinding its stack. Unwinding through a
      // destructor would abort the process, so the thread sleeps until the process ends.
      for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

  PyThreadState* state_ = nullptr;
  Clock::time_point next_check_;
};

}  // namespace hf_trie
