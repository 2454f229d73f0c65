// Concatenates the tokens of numbered tasks in order, while threads are still finishing them.
// Copying early reads a task's tokens while they are in the CPU cache, and frees their memory for
// the next task.
#pragma once

#include <mutex>
#include <shared_mutex>

#include "encoder.hpp"

namespace hf_trie {

class Joiner {
 public:
  // `all` receives the result. It must be empty, but may have reserved capacity.
  Joiner(size_t tasks, Tokens all) : waiting_(tasks), all_(std::move(all)) {}

  // Takes the tokens of a finished task. Once all earlier tasks have finished too, they are copied
  // to the result, along with those of any later tasks that were waiting. Any thread may call this.
  void add(size_t task, Tokens tokens) {
    std::unique_lock order(order_mutex_);
    waiting_[task].emplace(std::move(tokens));
    const size_t first = next_;
    size_t ids = 0, spans = 0;
    for (; next_ < waiting_.size() && waiting_[next_]; ++next_) {
      ids += waiting_[next_]->ids.size();
      spans += waiting_[next_]->spans.size();
    }
    const size_t last = next_;
    Id* id_out = claim(all_.ids, ids);
    Span* span_out = claim(all_.spans, spans);
    // Several threads may copy at once, but not while another reallocates the result.
    const std::shared_lock copying(realloc_mutex_);
    order.unlock();
    for (size_t i = first; i < last; ++i) {
      const Tokens finished = std::move(*waiting_[i]);
      id_out = std::copy(finished.ids.begin(), finished.ids.end(), id_out);
      span_out = std::copy(finished.spans.begin(), finished.spans.end(), span_out);
    }
  }

  Tokens finish() { return std::move(all_); }

 private:
  // Extends the buffer by `count` unwritten items, and returns the first. The caller holds
  // `order_mutex_`.
  template <class T>
  T* claim(Buffer<T>& buffer, size_t count) {
    if (count > buffer.spare()) {
      const std::unique_lock exclusive(realloc_mutex_);
      buffer.room_for(count);
    }
    buffer.end_at(buffer.end() + count);
    return buffer.end() - count;
  }

  std::mutex order_mutex_;
  std::shared_mutex realloc_mutex_;
  std::vector<std::optional<Tokens>> waiting_;
  Tokens all_;
  // This is the first task whose tokens have no place in the result yet.
  size_t next_ = 0;
};

}  // namespace hf_trie
