// Letting go of the GIL for long work, which Ctrl-C can still stop.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <thread>
#include <utility>

namespace hf_trie {

class ReleasedGil {
 public:
  // Taking the GIL back can cost a whole switch interval, far more than a short text does.
  explicit ReleasedGil(size_t work) {
    if (work >= 2048) state_ = PyEval_SaveThread();
  }
  ReleasedGil(const ReleasedGil&) = delete;
  ~ReleasedGil() { take(); }

  // Throws what a signal handler raises. Only the thread that made this may call it.
  void check_signals() {
    const Clock::time_point now = Clock::now();
    if (next_check_ == Clock::time_point{}) next_check_ = now + kPatience;
    if (now < next_check_) return;
    take();
    std::exception_ptr error;
    if (PyErr_CheckSignals() != 0) error = std::make_exception_ptr(nanobind::python_error());
    state_ = PyEval_SaveThread();
    next_check_ = Clock::now() + kPatience;
    if (error) std::rethrow_exception(error);
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kPatience{20};

  void take() {
    try {
      if (state_ != nullptr) PyEval_RestoreThread(std::exchange(state_, nullptr));
    } catch (...) {
      // At exit, Python ends a daemon thread here by unwinding it, which would abort the process.
      for (;;) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  }

  PyThreadState* state_ = nullptr;
  Clock::time_point next_check_;
};

}  // namespace hf_trie
