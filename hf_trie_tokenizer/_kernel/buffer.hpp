// Provides growable arrays that hot loops write to through a raw pointer. It also provides
// traced text, which remembers where each byte came from, so that offsets survive normalization.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <new>
#include <string_view>
#include <utility>

#include "memory.hpp"
#include "vectors.hpp"

namespace hf_trie {

// A growable array of trivially copyable items. Unlike `std::vector`, it leaves new capacity
// uninitialized, can grow in place with `realloc`, and can hand its memory to NumPy.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)),
        size_(std::exchange(other.size_, 0)),
        capacity_(std::exchange(other.capacity_, 0)) {}
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~Buffer() { std::free(data_); }

  T* data() const { return data_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t index) const { return data_[index]; }
  size_t size() const { return size_; }
  size_t spare() const { return capacity_ - size_; }
  void truncate(size_t size) { size_ = std::min(size_, size); }

  // Reserves capacity for `count` more items, and returns the current end, where the caller writes
  // them. The size does not change until `end_at`. Earlier pointers become invalid if the buffer
  // has to grow.
  T* room_for(size_t count) {
    if (count > capacity_ - size_ || data_ == nullptr)
      reallocate(std::max(size_ + count, 2 * capacity_));
    return data_ + size_;
  }
  // Sets the size so that the buffer ends at `end`, which must lie within its capacity.
  void end_at(const T* end) { size_ = static_cast<size_t>(end - data_); }

  void append(const T* items, size_t count) { end_at(std::copy_n(items, count, room_for(count))); }
  void repeat(T item, size_t count) { end_at(std::fill_n(room_for(count), count, item)); }
  void push(T item) { repeat(item, 1); }

  // Shrinks the memory to fit, and gives it to the caller, who must free it with `std::free`.
  T* release() {
    reallocate(size_);
    size_ = capacity_ = 0;
    return std::exchange(data_, nullptr);
  }

 private:
  void reallocate(size_t capacity) {
    if (capacity >= PTRDIFF_MAX / sizeof(T)) throw std::bad_alloc();
    // The extra item keeps the size above 0, for which `realloc` may return null.
    const size_t bytes = (capacity + 1) * sizeof(T);
    void* const data =
        capacity > capacity_ ? grow_memory(data_, bytes) : std::realloc(data_, bytes);
    if (data == nullptr) throw std::bad_alloc();
    data_ = static_cast<T*>(data);
    capacity_ = capacity;
  }

  T* data_ = nullptr;
  size_t size_ = 0, capacity_ = 0;
};

// A span is a range of the user's original text. It counts code points if that is a Python `str`,
// and bytes if it is a Python `bytes`.
struct Span {
  int64_t begin, end;
};

// A view of bytes on their way to the matcher. If offsets are wanted, `origins[i]` is the span of
// the original text that byte i came from. Otherwise `origins` is null.
struct Traced {
  std::string_view bytes;
  const Span* origins = nullptr;

  size_t size() const { return bytes.size(); }
  Traced slice(size_t begin, size_t end) const {
    return {bytes.substr(begin, end - begin), origins ? origins + begin : nullptr};
  }
  // Returns the span of the original text that the non-empty byte range [begin, end) came from.
  Span origin(size_t begin, size_t end) const {
    return origins ? Span{origins[begin].begin, origins[end - 1].end} : Span{};
  }
};

// Owns the output of one stage of the encoder, which the next stage reads as a `Traced`.
struct TracedBuffer {
  Buffer<char> bytes;
  Buffer<Span> origins;
  bool tracing = false;

  // Empties the buffer. From here on it records origins only if `input` has them.
  void restart(const Traced& input) {
    bytes.truncate(0);
    origins.truncate(0);
    tracing = input.origins != nullptr;
  }
  void copy(const Traced& text) {
    bytes.append(text.bytes.data(), text.size());
    if (tracing) origins.append(text.origins, text.size());
  }
  void copy_mapped(const Traced& text, const ByteMap& map) {
    bytes.end_at(map.apply(text.bytes, bytes.room_for(text.size())));
    if (tracing) origins.append(text.origins, text.size());
  }
  // Appends new bytes, all of which come from `origin`.
  void write(std::string_view text, Span origin) {
    bytes.append(text.data(), text.size());
    if (tracing) origins.repeat(origin, text.size());
  }
  Traced view() const { return {{bytes.data(), bytes.size()}, tracing ? origins.data() : nullptr}; }
};

}  // namespace hf_trie
