// Joins the tokens of numbered tasks in order, as threads finish them. Each task's memory is then
// still in cache, and is free for the next.
#pragma once

#include <mutex>
#include <shared_mutex>

#include "encoder.hpp"

namespace hf_trie {

class Joiner {
 public:
  Joiner(size_t tasks, size_t capacity, bool has_spans) : waiting_(tasks), has_spans_(has_spans) {
    reserve(capacity);
  }

  void add(size_t task, Tokens tokens) {
    std::unique_lock order(order_);
    waiting_[task].emplace(std::move(tokens));
    const size_t first = next_;
    size_t start = size_;
    for (; next_ < waiting_.size() && waiting_[next_]; ++next_) {
      size_ += waiting_[next_]->ids.size();
    }
    const size_t last = next_;
    if (size_ > capacity_) reserve(2 * size_);
    // Many threads may copy at once, but not while the memory moves.
    const std::shared_lock copying(moving_);
    order.unlock();
    for (size_t i = first; i < last; ++i) {
      const Tokens some = std::move(*waiting_[i]);
      std::copy_n(some.ids.data(), some.ids.size(), all_.ids.data() + start);
      if (has_spans_) std::copy_n(some.spans.data(), some.spans.size(), all_.spans.data() + start);
      start += some.ids.size();
    }
  }

  Tokens finish() {
    all_.ids.end_at(all_.ids.data() + size_);
    if (has_spans_) all_.spans.end_at(all_.spans.data() + size_);
    return std::move(all_);
  }

 private:
  void reserve(size_t capacity) {
    const std::unique_lock alone(moving_);
    all_.ids.room_for(capacity);
    if (has_spans_) all_.spans.room_for(capacity);
    capacity_ = capacity;
  }

  std::mutex order_;
  std::shared_mutex moving_;
  std::vector<std::optional<Tokens>> waiting_;
  Tokens all_;
  size_t next_ = 0, size_ = 0, capacity_ = 0;
  const bool has_spans_;
};

}  // namespace hf_trie
