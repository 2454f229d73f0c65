// Binds the functions that build rows, either as a model's inputs or as the documents of a shard.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "binding.hpp"
#include "rows.hpp"

namespace hf_trie {
namespace {

using namespace nb::literals;
using Offsets = nb::ndarray<const int64_t, nb::shape<-1, 2>, nb::c_contig, nb::device::cpu>;

const Span* spans_of(const Offsets& offsets) {
  return reinterpret_cast<const Span*>(offsets.data());
}

// Builds a column, and checks that each template has each of its texts exactly once.
Column column_of(int source, const std::array<std::vector<std::pair<int, Id>>, 2>& templates,
                 Id filler, bool pads_left) {
  if (source < 0 || source > 2) throw nb::value_error("not a source");
  Column column{static_cast<Column::Source>(source), {}, filler, pads_left};
  for (const bool is_pair : {false, true}) {
    std::array<int, 2> uses{};
    for (const auto& [text, value] : templates[is_pair]) {
      if (text >= 0) ++uses.at(static_cast<size_t>(text));
      column.templates[is_pair].push_back({text, value});
    }
    if (uses != std::array<int, 2>{1, is_pair})
      throw nb::value_error("a template must hold each of its texts once");
  }
  return column;
}

// Turns texts into all the columns of a call, without returning to Python between the steps.
struct RowWriter {
  std::shared_ptr<const BoundEncoder> bound;
  int recognize;
  std::vector<std::pair<nb::str, Column>> columns;
  // A budget is the most tokens of text that a row may have. The first is for single texts, and the
  // second is for pairs. If one is absent, `write` declines that kind of sample.
  std::array<std::optional<size_t>, 2> budgets;
  bool cuts_left;
  // If rows are padded, this holds the target length and the multiple that it is rounded up to. An
  // absent target means the length of the longest row.
  std::optional<std::pair<std::optional<size_t>, size_t>> padding;
  bool wants_arrays;
  // Unless this is null, the characters that it classes as spaces are trimmed from offsets.
  std::shared_ptr<const CharClasses> trimmed;
  // This Python function returns the number of threads to use.
  nb::object thread_count;

  // Returns a dict of the columns, and the length of the longest row. `firsts` is a `str` or a
  // tuple of them, and `seconds` is None or has the same form. For any other input it returns None,
  // and the caller takes the general path.
  nb::object write(nb::handle firsts, nb::handle seconds) const {
    const bool is_pair = !seconds.is_none(), is_batch = PyTuple_Check(firsts.ptr());
    std::vector<Text> texts;
    if (!budgets[is_pair] || !append_strings(firsts, is_batch, texts)) return nb::none();
    const size_t rows = texts.size();
    if (is_pair && !(append_strings(seconds, is_batch, texts) && texts.size() == 2 * rows))
      return nb::none();

    const Batch batch = encode(texts, is_pair);
    std::vector<Window> windows(rows);
    size_t shortest = SIZE_MAX, longest = 0;
    for (size_t row = 0; row < rows; ++row) {
      Window& window = windows[row];
      window.is_pair = is_pair;
      for (size_t which = 0; which <= is_pair; ++which) {
        window.starts[which] = static_cast<size_t>(batch.bounds[which * rows + row]);
        window.counts[which] = batch.length(which * rows + row);
      }
      truncate_longest_first(window, *budgets[is_pair], cuts_left);
      const size_t length = columns[0].second.length(window);
      shortest = std::min(shortest, length);
      longest = std::max(longest, length);
    }
    size_t width = 0;
    if (padding) {
      const size_t length = padding->first.value_or(longest), multiple = padding->second;
      width = length + (multiple - length % multiple) % multiple;
      longest = std::max(longest, width);
    }

    const Shape shape{windows, width, longest, is_batch || wants_arrays,
                      wants_arrays && std::max(shortest, width) >= longest};
    nb::dict result;
    for (const auto& [name, column] : columns) {
      result[name] = column.source == Column::Source::kOffsets
                         ? shape.fill<Span>(column, batch.tokens.spans.data())
                         : shape.fill<int64_t>(column, batch.tokens.ids.data());
    }
    if (shape.is_batch && !shape.is_table) {
      for (const auto& [name, column] : result) track_rows(nb::borrow<nb::list>(column));
    }
    return nb::make_tuple(result, longest);
  }

 private:
  // Describes the form that all columns of one result share. A table is a NumPy array, which needs
  // rows of equal length. Any other result consists of lists.
  struct Shape {
    const std::vector<Window>& windows;
    size_t width, longest;
    bool is_batch, is_table;

    static auto list_maker(const Id*) { return to_list; }
    SpanLists list_maker(const Span*) const {
      size_t spans = 0;
      for (const Window& window : windows) spans += window.counts[0] + window.counts[1];
      return {windows.size(), spans};
    }

    template <class TableCell, class Value>
    nb::object fill(const Column& column, const Value* tokens) const {
      if (is_table) {
        const auto [table, first] =
            new_table(windows.size(), longest, std::is_same_v<TableCell, Span>);
        auto* out = reinterpret_cast<TableCell*>(first);
        for (const Window& window : windows) out = column.write(window, width, tokens, out);
        return table;
      }
      Buffer<Value> cells;
      Value* const first = cells.room_for(longest);
      auto make_list = list_maker(tokens);
      const auto make_row = [&](size_t row) {
        const Value* const end = column.write(windows[row], width, tokens, first);
        return make_list(first, static_cast<size_t>(end - first));
      };
      return is_batch ? to_untracked_rows(windows.size(), make_row) : make_row(0);
    }
  };

  // Appends one `str`, or with `is_batch` a tuple of them. Returns false if `given` is anything
  // else.
  static bool append_strings(nb::handle given, bool is_batch, std::vector<Text>& texts) {
    if (is_batch && !PyTuple_Check(given.ptr())) return false;
    const Py_ssize_t count = is_batch ? PyTuple_GET_SIZE(given.ptr()) : 1;
    texts.reserve(texts.size() + static_cast<size_t>(count));
    for (Py_ssize_t i = 0; i < count; ++i) {
      PyObject* const item = is_batch ? PyTuple_GET_ITEM(given.ptr(), i) : given.ptr();
      if (!PyUnicode_Check(item)) return false;
      texts.push_back(text_of(item));
    }
    return true;
  }

  Batch encode(const std::vector<Text>& texts, bool is_pair) const {
    // The end of a text need not be encoded if truncation drops it. In a pair, however, the full
    // lengths decide how the budget is divided.
    BatchOptions options =
        bound->options(recognize, 1, is_pair || cuts_left ? std::nullopt : budgets[0]);
    for (const auto& [name, column] : columns)
      options.offsets |= column.source == Column::Source::kOffsets;
    // Calling Python takes as long as encoding a sentence, so it is skipped for a batch that is too
    // small for a second thread.
    if (total_size(texts) > options.part_size) options.threads = nb::cast<size_t>(thread_count());
    Batch batch = run_batch(bound->encoder, texts, options);
    for (size_t i = 0; options.offsets && trimmed && i < texts.size(); ++i)
      trim_spans(texts[i], *trimmed, batch.tokens.spans.data() + batch.bounds[i], batch.length(i));
    return batch;
  }
};

// Python passes a window as the start and the count of the first text's tokens, the same for the
// second text, and whether the sample is a pair.
using WindowFields = std::tuple<size_t, size_t, size_t, size_t, bool>;

// Returns all rows of one column, end to end. Each window is checked against `size`, which is the
// number of tokens.
template <class Value>
Buffer<Value> join_rows(const Column& column, const std::vector<WindowFields>& windows,
                        size_t width, const Value* tokens, size_t size) {
  Buffer<Value> cells;
  for (const auto& [first, first_count, second, second_count, is_pair] : windows) {
    if (first > size || first_count > size - first || second > size ||
        second_count > (is_pair ? size - second : 0))
      throw nb::value_error("a window does not fit the tokens");
    const Window window{{first, second}, {first_count, second_count}, is_pair};
    Value* const out = cells.room_for(std::max(width, column.length(window)));
    cells.end_at(column.write(window, width, tokens, out));
  }
  return cells;
}

// Calls `work` with each text, the index of its first token, and the number of its tokens.
template <class Work>
void for_each_text(const nb::tuple& objects, const Vector<int64_t>& bounds, size_t size,
                   Work work) {
  const std::vector<Text> texts = texts_of(objects);
  if (bounds.size() != texts.size() + 1) throw nb::value_error("the bounds do not fit the texts");
  for (size_t i = 0; i < texts.size(); ++i) {
    const auto [begin, count] = checked_row(bounds, i, size);
    work(texts[i], begin, count);
  }
}

// Writes ids as little-endian integers of `kWidth` bytes, and returns the end of the output.
template <size_t kWidth>
char* write_little_endian(const Id* ids, size_t count, char* out) {
  for (size_t i = 0; i < count; ++i) {
    for (size_t k = 0; k < kWidth; ++k) out[kWidth * i + k] = static_cast<char>(ids[i] >> 8 * k);
  }
  return out + kWidth * count;
}

}  // namespace

nb::tuple to_documents(const Batch& batch, const std::vector<Id>& before,
                       const std::vector<Id>& after, bool is_32_bit) {
  Buffer<int64_t> lengths;
  size_t total = 0;
  for (size_t row = 0; row < batch.rows(); ++row) {
    if (batch.length(row) == 0) continue;
    const size_t length = before.size() + batch.length(row) + after.size();
    lengths.push(static_cast<int64_t>(length));
    total += length;
  }
  const nb::object bytes = checked(
      PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(total * (is_32_bit ? 4 : 2))));
  char* out = PyBytes_AS_STRING(bytes.ptr());
  const auto write = is_32_bit ? write_little_endian<4> : write_little_endian<2>;
  for (size_t row = 0; row < batch.rows(); ++row) {
    if (batch.length(row) == 0) continue;
    out = write(before.data(), before.size(), out);
    out = write(batch.ids(row), batch.length(row), out);
    out = write(after.data(), after.size(), out);
  }
  return nb::make_tuple(bytes, to_array<int64_t>(lengths, lengths.size()));
}

void bind_rows(nb::module_& module) {
  nb::class_<Column>(module, "Column")
      .def(nb::new_(&column_of))
      .def("join",
           [](const Column& self, const std::vector<WindowFields>& windows, size_t width,
              const Vector<Id>& tokens) {
             Buffer<Id> cells = join_rows(self, windows, width, tokens.data(), tokens.size());
             return to_array<Id>(cells, cells.size());
           })
      .def("join", [](const Column& self, const std::vector<WindowFields>& windows, size_t width,
                      const Offsets& tokens) {
        Buffer<Span> cells = join_rows(self, windows, width, spans_of(tokens), tokens.shape(0));
        return to_array<int64_t>(cells, cells.size(), size_t{2});
      });
  nb::class_<RowWriter>(module, "RowWriter")
      .def(
          "__init__",
          [](RowWriter* self, std::shared_ptr<const BoundEncoder> encoder, int recognize,
             decltype(RowWriter::columns) columns, decltype(RowWriter::budgets) budgets,
             bool cuts_left, decltype(RowWriter::padding) padding, bool wants_arrays,
             std::shared_ptr<const CharClasses> trimmed, nb::object thread_count) {
            for (const auto& [name, column] : columns) {
              for (const bool is_pair : {false, true}) {
                if (column.templates[is_pair].size() != columns[0].second.templates[is_pair].size())
                  throw nb::value_error("the columns differ in length");
              }
            }
            if (columns.empty() || (padding && padding->second == 0))
              throw nb::value_error("rows need a column, and a multiple above 0");
            new (self) RowWriter{std::move(encoder),
                                 recognize,
                                 std::move(columns),
                                 budgets,
                                 cuts_left,
                                 padding,
                                 wants_arrays,
                                 std::move(trimmed),
                                 std::move(thread_count)};
          },
          "encoder"_a, "recognize"_a, "columns"_a, "budgets"_a, "cuts_left"_a, "padding"_a.none(),
          "wants_arrays"_a, "trimmed"_a.none(), "thread_count"_a)
      .def("write", &RowWriter::write, "firsts"_a.none(), "seconds"_a.none());
  module.def("trim_offsets", [](const nb::tuple& texts, const Offsets& offsets,
                                const Vector<int64_t>& bounds, const CharClasses& classes) {
    Buffer<Span> spans;
    spans.append(spans_of(offsets), offsets.shape(0));
    for_each_text(texts, bounds, spans.size(), [&](const Text& text, size_t begin, size_t count) {
      trim_spans(text, classes, spans.data() + begin, count);
    });
    return to_array<int64_t>(spans, spans.size(), size_t{2});
  });
  module.def("number_words", [](const nb::tuple& texts, const Offsets& offsets,
                                const Vector<int64_t>& bounds, const CharClasses& classes) {
    Buffer<Id> words;
    words.repeat(0, offsets.shape(0));
    for_each_text(texts, bounds, words.size(), [&](const Text& text, size_t begin, size_t count) {
      number_words(text, classes, spans_of(offsets) + begin, count, words.data() + begin);
    });
    return to_array<Id>(words, words.size());
  });
  module.def("to_lists", [](const Vector<Id>& ids, const Vector<int64_t>& bounds) {
    return to_rows(std::max<size_t>(bounds.size(), 1) - 1, [&](size_t row) {
      const auto [begin, count] = checked_row(bounds, row, ids.size());
      return to_list(ids.data() + begin, count);
    });
  });
  module.def("to_pair_lists", [](const Offsets& offsets, const Vector<int64_t>& bounds) {
    const size_t rows = std::max<size_t>(bounds.size(), 1) - 1;
    SpanLists make_list(rows, offsets.shape(0));
    return to_rows(rows, [&](size_t row) {
      const auto [begin, count] = checked_row(bounds, row, offsets.shape(0));
      return make_list(spans_of(offsets) + begin, count);
    });
  });
}

}  // namespace hf_trie
