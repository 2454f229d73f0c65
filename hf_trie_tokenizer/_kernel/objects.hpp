// Reads Python's texts in place, and builds the lists and NumPy arrays that the kernel returns.
// Everything here needs the GIL.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <vector>

#include "text.hpp"
#include "trie.hpp"

namespace hf_trie {

namespace nb = nanobind;

template <class T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// Takes ownership of the result of a call to Python's C API, or throws the error if it failed.
inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

inline std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

// Returns a view of each item, which is `bytes` or None. None gives a view whose data is null. The
// views stay valid without the GIL, because a tuple is immutable and keeps its items alive.
std::vector<std::string_view> views_of(const nb::tuple& items);

// Returns a view of a `str` or `bytes`, without copying it.
Text text_of(nb::handle object);
// Returns a view of each text. An item is one text, or many texts packed as in Arrow: a pair of
// arrays, with their concatenated bytes and their bounds.
std::vector<Text> texts_of(const nb::tuple& items);

// Moves the buffer's memory into a NumPy array of the given shape, and leaves the buffer empty.
template <class Item, class T, class... Shape>
nb::object to_array(Buffer<T>& buffer, Shape... shape) {
  std::unique_ptr<void, void (*)(void*)> data(buffer.release(), std::free);
  const nb::capsule owner(data.get(), [](void* memory) noexcept { std::free(memory); });
  return nb::cast(nb::ndarray<nb::numpy, Item>(data.release(), {shape...}, owner));
}

// Returns an uninitialized int64 array of shape (rows, width), and a pointer to its cells. With
// `has_pairs`, the shape is (rows, width, 2). `numpy.empty` allocates it, which is faster than
// wrapping the kernel's own memory.
std::pair<nb::object, int64_t*> new_table(size_t rows, size_t width, bool has_pairs);

nb::object to_list(const Id* ids, size_t count);

// Builds lists of (begin, end) tuples. Creating a tuple takes several times as long as matching a
// token, and the rows of a batch have many spans in common, so equal spans share one tuple.
class SpanLists {
 public:
  // `rows` is the number of lists that will be built, and `spans` is their total length.
  SpanLists(size_t rows, size_t spans);
  // Builds one list. All earlier lists must still be alive, because they own the shared tuples.
  nb::object operator()(const Span* spans, size_t count);

 private:
  // Returns the cache slot for a span's tuple, or null if such a span is not shared.
  PyObject** slot(Span span);

  static constexpr size_t kSharedLengths = 16;
  size_t shared_starts_;
  // This cache holds borrowed references, indexed by a span's start and then by its length.
  std::vector<PyObject*> tuples_;
};

// Returns the list of `make_row(i)` for each i below `count`. Each row is a list, and is hidden
// from the garbage collector until `track_rows` is called. Otherwise, creating the later rows would
// trigger collections that read every item of the earlier ones.
template <class MakeRow>
nb::list to_untracked_rows(size_t count, MakeRow make_row) {
  nb::list rows;
  for (size_t row = 0; row < count; ++row) {
    const nb::object list = make_row(row);
    PyObject_GC_UnTrack(list.ptr());
    rows.append(list);
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
  return rows;
}

inline void track_rows(const nb::list& rows) {
  for (const nb::handle list : rows) {
    if (!PyObject_GC_IsTracked(list.ptr())) PyObject_GC_Track(list.ptr());
  }
}

template <class MakeRow>
nb::list to_rows(size_t count, MakeRow make_row) {
  nb::list rows = to_untracked_rows(count, make_row);
  track_rows(rows);
  return rows;
}

// Returns the start and the length of a row, and raises ValueError unless it lies within `size`
// items.
std::pair<size_t, size_t> checked_row(const Vector<int64_t>& bounds, size_t row, size_t size);

}  // namespace hf_trie
