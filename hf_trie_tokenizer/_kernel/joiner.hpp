// Joins the tokens of numbered tasks in order, as threads finish them. Each task's memory is then
// still in cache, and is free for the next.
#pragma once

#include <mutex>
#include <shared_mutex>

#include "encoder.hpp"

namespace hf_trie {

class Joiner {
 public:
  // `all` is empty, but may have room.
  Joiner(size_t tasks, Tokens all) : waiting_(tasks), all_(std::move(all)) {}

  void add(size_t task, Tokens tokens) {
    std::unique_lock order(order_);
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
    // Many threads may copy at once, but not while the memory moves.
    const std::shared_lock copying(moving_);
    order.unlock();
    for (size_t i = first; i < last; ++i) {
      const Tokens some = std::move(*waiting_[i]);
      id_out = std::copy(some.ids.begin(), some.ids.end(), id_out);
      span_out = std::copy(some.spans.begin(), some.spans.end(), span_out);
    }
  }

  Tokens finish() { return std::move(all_); }

 private:
  template <class T>
  T* claim(Buffer<T>& buffer, size_t count) {
    if (count > buffer.spare()) {
      const std::unique_lock alone(moving_);
      buffer.room_for(count);
    }
    buffer.end_at(buffer.end() + count);
    return buffer.end() - count;
  }

  std::mutex order_;
  std::shared_mutex moving_;
  std::vector<std::optional<Tokens>> waiting_;
  Tokens all_;
  size_t next_ = 0;
};

}  // namespace hf_trie
