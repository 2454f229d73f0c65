// Implements the conversions between Python objects and the kernel's types.
#include "objects.hpp"

namespace hf_trie {
namespace {

// Creating a Python int for each token would take longer than matching the token, so all lists
// share one cached int for each value. The GIL guards the cache. It is never freed, because lists
// may outlive the module.
auto& shared_ints = *new std::vector<PyObject*>();
constexpr uint64_t kSharedOffsets = 1 << 16;

// Returns a new reference to an int, which comes from the cache if it is below `shared_below`.
PyObject* to_int(int64_t number, uint64_t shared_below) {
  const auto index = static_cast<uint64_t>(number);
  if (index >= shared_below) return checked(PyLong_FromLongLong(number)).release().ptr();
  if (index >= shared_ints.size()) shared_ints.resize(index + 1);
  if (!shared_ints[index])
    shared_ints[index] = checked(PyLong_FromLongLong(number)).release().ptr();
  return Py_NewRef(shared_ints[index]);
}

}  // namespace

std::vector<std::string_view> views_of(const nb::tuple& items) {
  std::vector<std::string_view> views;
  views.reserve(items.size());
  for (const nb::handle item : items) {
    views.push_back(item.is_none() ? std::string_view() : view_of(nb::cast<nb::bytes>(item)));
  }
  return views;
}

Text text_of(nb::handle object) {
  PyObject* const text = object.ptr();
  if (PyBytes_Check(text)) {
    return {PyBytes_AS_STRING(text), static_cast<size_t>(PyBytes_GET_SIZE(text)),
            Text::Unit::kBytes};
  }
  if (!PyUnicode_Check(text)) throw nb::type_error("a text must be str or bytes");
#if PY_VERSION_HEX < 0x030C0000
  if (PyUnicode_READY(text) != 0) throw nb::python_error();
#endif
  const Text::Unit unit = PyUnicode_IS_ASCII(text)                       ? Text::Unit::kBytes
                          : PyUnicode_KIND(text) == PyUnicode_1BYTE_KIND ? Text::Unit::kLatin1
                          : PyUnicode_KIND(text) == PyUnicode_2BYTE_KIND ? Text::Unit::kUcs2
                                                                         : Text::Unit::kUcs4;
  return {PyUnicode_DATA(text), static_cast<size_t>(PyUnicode_GET_LENGTH(text)), unit};
}

std::vector<Text> texts_of(const nb::tuple& items) {
  std::vector<Text> texts;
  texts.reserve(items.size());
  for (const nb::handle item : items) {
    if (!PyTuple_Check(item.ptr())) {
      texts.push_back(text_of(item));
      continue;
    }
    // Conversion is turned off, because a converted copy of the bytes would not outlive this loop.
    const auto bytes = nb::cast<Vector<uint8_t>>(item[0], false);
    const auto bounds = nb::cast<Vector<int64_t>>(item[1]);
    for (size_t row = 0; row + 1 < bounds.size(); ++row) {
      const auto [begin, size] = checked_row(bounds, row, bytes.size());
      texts.push_back({bytes.data() + begin, size, Text::Unit::kBytes});
    }
  }
  return texts;
}

std::pair<nb::object, int64_t*> new_table(size_t rows, size_t width, bool has_pairs) {
  static nb::handle empty, int64;
  if (!empty) {
    const nb::module_ numpy = nb::module_::import_("numpy");
    int64 = numpy.attr("dtype")("int64").release();
    empty = nb::object(numpy.attr("empty")).release();
  }
  const nb::object table =
      empty(has_pairs ? nb::make_tuple(rows, width, 2) : nb::make_tuple(rows, width), int64);
  Py_buffer view;
  if (PyObject_GetBuffer(table.ptr(), &view, PyBUF_WRITABLE) != 0) throw nb::python_error();
  auto* const cells = static_cast<int64_t*>(view.buf);
  PyBuffer_Release(&view);
  return {table, cells};
}

nb::object to_list(const Id* ids, size_t count) {
  nb::object list = checked(PyList_New(static_cast<Py_ssize_t>(count)));
  PyObject** const items = reinterpret_cast<PyListObject*>(list.ptr())->ob_item;
  for (size_t i = 0; i < count; ++i) {
    // Eight ints are looked up before any reference count is written, so that the loads need not
    // wait for those stores. `pack_cells` in `vectors.cpp` does the same.
    for (PyObject* cached[8]; i + 8 < count; i += 8) {
      bool all_cached = true;
      for (size_t k = 0; k < 8; ++k) {
        const auto index = static_cast<uint32_t>(ids[i + k]);
        cached[k] = index < shared_ints.size() ? shared_ints[index] : nullptr;
        all_cached &= cached[k] != nullptr;
      }
      if (!all_cached) break;
      for (size_t k = 0; k < 8; ++k) items[i + k] = Py_NewRef(cached[k]);
    }
    items[i] = to_int(ids[i], node::kMaxIds);
  }
  return list;
}

// Only spans that start early enough are shared. Few rows are far longer than the mean, so a span
// that starts later seldom occurs twice. A batch of a few rows shares nothing.
SpanLists::SpanLists(size_t rows, size_t spans)
    : shared_starts_(rows < 8 ? 0 : std::min({16 * (spans / rows), spans / 4, size_t{1} << 16})),
      tuples_(shared_starts_ * kSharedLengths) {}

PyObject** SpanLists::slot(Span span) {
  const auto start = static_cast<uint64_t>(span.begin);
  const uint64_t length = static_cast<uint64_t>(span.end) - start;
  return start < shared_starts_ && length < kSharedLengths
             ? &tuples_[start * kSharedLengths + length]
             : nullptr;
}

nb::object SpanLists::operator()(const Span* spans, size_t count) {
  // The shared tuples are scattered over memory, so each is prefetched this many spans ahead.
  constexpr size_t kLookAhead = 12;
  nb::object list = checked(PyList_New(static_cast<Py_ssize_t>(count)));
  // Tuples of ints form no cycle, so the garbage collector is kept from visiting them while the
  // list is filled.
  PyObject_GC_UnTrack(list.ptr());
  PyObject** const items = reinterpret_cast<PyListObject*>(list.ptr())->ob_item;
  for (size_t i = 0; i < count; ++i) {
    if (i + kLookAhead < count) {
      if (PyObject** const later = slot(spans[i + kLookAhead])) prefetch(*later, 0);
    }
    const auto [begin, end] = spans[i];
    PyObject* unshared = nullptr;
    PyObject** const shared = slot(spans[i]);
    PyObject*& pair = shared ? *shared : unshared;
    if (pair != nullptr) {
      items[i] = Py_NewRef(pair);
      continue;
    }
    items[i] = pair = checked(PyTuple_New(2)).release().ptr();
    PyObject_GC_UnTrack(pair);
    // A span usually starts where the previous one ends, so the two tuples can share that int.
    const bool follows = i > 0 && begin == spans[i - 1].end;
    PyTuple_SET_ITEM(
        pair, 0,
        follows ? Py_NewRef(PyTuple_GET_ITEM(items[i - 1], 1)) : to_int(begin, kSharedOffsets));
    PyTuple_SET_ITEM(pair, 1, to_int(end, kSharedOffsets));
  }
  PyObject_GC_Track(list.ptr());
  return list;
}

std::pair<size_t, size_t> checked_row(const Vector<int64_t>& bounds, size_t row, size_t size) {
  const auto begin = static_cast<uint64_t>(bounds(row)),
             end = static_cast<uint64_t>(bounds(row + 1));
  if (begin > end || end > size) throw nb::value_error("the bounds do not fit the items");
  return {begin, end - begin};
}

}  // namespace hf_trie
