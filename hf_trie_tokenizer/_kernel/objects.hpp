// Python's texts in, and its lists and arrays out.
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

inline nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

inline std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

// A tuple keeps its items alive, and no other thread can change it. These are bytes or None.
std::vector<std::string_view> views_of(const nb::tuple& items);

Text text_of(nb::handle object);
// Each item is a text, or many as Arrow keeps them: a pair of their bytes and their bounds.
std::vector<Text> texts_of(const nb::tuple& items);

template <class Item, class T, class... Shape>
nb::object to_array(Buffer<T>& buffer, Shape... shape) {
  std::unique_ptr<void, void (*)(void*)> data(buffer.release(), std::free);
  const nb::capsule owner(data.get(), [](void* memory) noexcept { std::free(memory); });
  return nb::cast(nb::ndarray<nb::numpy, Item>(data.release(), {shape...}, owner));
}

// An array of NumPy's own, which is the quickest kind to make, and its cells, yet to be written.
// With `has_pairs` it has a third axis, of length 2.
std::pair<nb::object, int64_t*> new_table(size_t rows, size_t width, bool has_pairs);

nb::object to_list(const Id* ids, size_t count);

// Makes lists of spans, each span a tuple. The rows of a batch have many spans in common, and
// making a tuple takes several times as long as finding a token, so equal spans share one.
class SpanLists {
 public:
  // It is told how many rows it will make, and how many spans they have in all.
  SpanLists(size_t rows, size_t spans);
  // The earlier lists must still be alive, since they own the shared tuples.
  nb::object operator()(const Span* spans, size_t count);

 private:
  // Gives the place of a span's shared tuple, or null if such a span is not shared.
  PyObject** slot(Span span);

  static constexpr size_t kLengths = 16;
  size_t starts_;
  std::vector<PyObject*> tuples_;  // By start, and then by length.
};

// A list of `make_row(i)`, each a list that the garbage collector does not see until `track_rows`.
// Or else making the later rows starts collections, which read every item of the earlier ones.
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

// Where row `row` starts and how long it is, among `size` items.
std::pair<size_t, size_t> checked_row(const Vector<int64_t>& bounds, size_t row, size_t size);

}  // namespace hf_trie
