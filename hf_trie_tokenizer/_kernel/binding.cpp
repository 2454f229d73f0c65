// Only this file, `training_binding.cpp`, `gil.hpp` and `objects` know Python. `core/backend.py`
// lists the exports.
#include "binding.hpp"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "character_map.hpp"
#include "code_point_rules.hpp"
#include "decoder.hpp"
#include "gil.hpp"
#include "json_string.hpp"
#include "rows.hpp"

using namespace hf_trie;
using namespace nb::literals;

namespace {

Batch run_batch(const Encoder& encoder, const nb::tuple& objects, BatchOptions options) {
  const std::vector<Text> texts = texts_of(objects);
  size_t work = 0;
  for (const Text& text : texts) work += text.size;
  ReleasedGil released(work);
  options.poll = [&released] { released.check_signals(); };
  return encode_batch(encoder, texts, options);
}

struct RowFormat {
  std::vector<Column> columns;
  bool pads_left, wants_arrays;
};

// The columns, and the length of the longest row. `pad_to` is None, or gives the width for that
// length. Only rows that come out equally long can be arrays.
nb::tuple to_columns(const Batch& batch, const RowFormat& format, nb::handle pad_to) {
  size_t shortest = SIZE_MAX, longest = 0;
  for (size_t row = 0; row < batch.rows(); ++row) {
    const size_t length = batch.length(row) + format.columns.at(0).added();
    shortest = std::min(shortest, length);
    longest = std::max(longest, length);
  }
  const Py_ssize_t wanted =
      pad_to.is_none() ? 0 : PyLong_AsSsize_t(nb::int_(pad_to(longest)).ptr());
  if (PyErr_Occurred()) throw nb::python_error();
  const auto width = static_cast<size_t>(std::max<Py_ssize_t>(0, wanted));
  longest = std::max(longest, width);
  nb::list columns;
  for (const Column& column : format.columns) {
    if (format.wants_arrays && std::max(shortest, width) >= longest) {
      const auto [table, first] = new_table(batch.rows(), longest);
      for (size_t row = 0; row < batch.rows(); ++row)
        column.write(batch, row, width, format.pads_left, first + row * longest);
      columns.append(table);
    } else {
      Buffer<Id> cells;
      Id* const first = cells.room_for(longest);
      columns.append(to_rows(batch.rows(), [&](size_t row) {
        return to_list(
            first,
            static_cast<size_t>(column.write(batch, row, width, format.pads_left, first) - first));
      }));
    }
  }
  return nb::make_tuple(columns, longest);
}

// The bytes of all rows that have ids, each between `before` and `after`, and the rows' lengths.
nb::tuple to_documents(const Batch& batch, const std::vector<Id>& before,
                       const std::vector<Id>& after, bool is_wide) {
  Buffer<int64_t> lengths;
  size_t total = 0;
  for (size_t row = 0; row < batch.rows(); ++row) {
    if (batch.length(row) == 0) continue;
    const size_t length = before.size() + batch.length(row) + after.size();
    lengths.push(static_cast<int64_t>(length));
    total += length;
  }
  const nb::object bytes = checked(
      PyBytes_FromStringAndSize(nullptr, static_cast<Py_ssize_t>(total * (is_wide ? 4 : 2))));
  char* out = PyBytes_AS_STRING(bytes.ptr());
  const auto write = is_wide ? write_narrow<4> : write_narrow<2>;
  for (size_t row = 0; row < batch.rows(); ++row) {
    if (batch.length(row) == 0) continue;
    out = write(before.data(), before.size(), out);
    out = write(batch.ids(row), batch.length(row), out);
    out = write(after.data(), after.size(), out);
  }
  return nb::make_tuple(bytes, to_array<int64_t>(lengths, lengths.size()));
}

using TokenFields = std::tuple<nb::bytes, Id, bool, bool, bool, bool>;

AddedTokens added_tokens_of(const std::vector<TokenFields>& fields,
                            std::shared_ptr<const CharClasses> classes) {
  std::vector<AddedToken> tokens;
  for (const auto& [text, id, special, single_word, lstrip, rstrip] : fields) {
    tokens.push_back({std::string(view_of(text)), id, special, single_word, lstrip, rstrip});
  }
  return {std::move(tokens), std::move(classes)};
}

template <class Int>
nb::tuple decode(const Decoder& decoder, const Int* ids, size_t count, bool skip_unknown,
                 bool skip_special) {
  const Decoder::Result result = [&] {
    const ReleasedGil released(count);
    return decoder.decode(ids, count, skip_unknown, skip_special);
  }();
  const nb::object bytes = checked(
      PyBytes_FromStringAndSize(result.bytes.data(), static_cast<Py_ssize_t>(result.bytes.size())));
  return nb::make_tuple(bytes, result.first_id, result.unknown_at);
}

template <class Int>
nb::tuple decode_array(const Decoder& decoder, const Vector<Int>& ids, bool skip_unknown,
                       bool skip_special) {
  return decode(decoder, ids.data(), ids.size(), skip_unknown, skip_special);
}

nb::tuple decode_list(const Decoder& decoder, const nb::list& list, bool skip_unknown,
                      bool skip_special) {
  Buffer<Id> ids;
  const size_t size = list.size();
  Id* out = ids.room_for(size);
  // An item's `__index__` can run any code, and so can shorten the list.
  for (size_t i = 0; i < std::min(size, list.size()); ++i) {
    const nb::object item = nb::borrow(PyList_GET_ITEM(list.ptr(), static_cast<Py_ssize_t>(i)));
    int overflow = 0;
    const long id = PyLong_AsLongAndOverflow(item.ptr(), &overflow);
    if (id == -1 && PyErr_Occurred()) throw nb::python_error();
    *out++ = id < 0 || id > INT32_MAX ? -1 : static_cast<Id>(id);
  }
  ids.end_at(out);
  return decode(decoder, ids.data(), ids.size(), skip_unknown, skip_special);
}

void bind_tables(nb::module_& module) {
  nb::class_<LanedTrie>(module, "Trie").def("__init__", [](LanedTrie* self, const nb::tuple& keys) {
    const std::vector<std::string_view> views = views_of(keys);
    const ReleasedGil released(views.size());
    new (self) LanedTrie(views);
  });
  nb::class_<CharClasses>(module, "CharClasses").def(nb::init<const CharRanges&>());
  nb::class_<WordPiece>(module, "WordPiece")
      .def("__init__", [](WordPiece* self, const nb::tuple& keys, std::vector<Id> aliases,
                          std::shared_ptr<const CharClasses> classes, size_t max_word_length) {
        new (self)
            WordPiece(views_of(keys), std::move(aliases), std::move(classes), max_word_length);
      });
  nb::class_<Rewriter>(module, "Rewriter");
  nb::class_<CodePointRules, Rewriter>(module, "CodePointRules")
      .def(nb::init<const CodePointRules::Expansions&, const CodePointRules::Classes&,
                    const CodePointRules::Compositions&>());
  nb::class_<CharacterMap, Rewriter>(module, "CharacterMap")
      .def("__init__",
           [](CharacterMap* self, std::vector<uint32_t> units, const nb::bytes& replacements) {
             new (self) CharacterMap(std::move(units), std::string(view_of(replacements)));
           });
  nb::class_<Normalizer>(module, "Normalizer")
      .def("__init__",
           [](Normalizer* self, std::vector<std::shared_ptr<const Rewriter>> rewriters,
              bool collapse_spaces) {
             if (rewriters.size() > 2) throw nb::value_error("too many rewriters");
             new (self) Normalizer{std::move(rewriters), collapse_spaces};
           })
      .def("normalize", [](const Normalizer& self, const nb::bytes& text, bool is_whole) {
        Normalizer::Scratch scratch;
        const std::string_view result =
            self.normalize({view_of(text)}, is_whole, is_whole, scratch).bytes;
        return nb::bytes(result.data(), result.size());
      });
}

void bind_encoder(nb::module_& module) {
  nb::class_<BoundEncoder>(module, "Encoder")
      .def(
          "__init__",
          [](BoundEncoder* self, std::shared_ptr<const LanedTrie> trie,
             std::shared_ptr<const WordPiece> wordpiece, const std::vector<TokenFields>& raw_tokens,
             const std::vector<TokenFields>& normalized_tokens,
             const std::shared_ptr<const CharClasses>& classes, const Normalizer& normalizer,
             bool prefix_space, std::optional<Id> unknown, size_t part_size) {
            new (self) BoundEncoder{{{std::move(trie), std::move(wordpiece), unknown},
                                     added_tokens_of(raw_tokens, classes),
                                     added_tokens_of(normalized_tokens, classes),
                                     normalizer,
                                     prefix_space},
                                    part_size};
          },
          "trie"_a, "wordpiece"_a.none(), "raw_tokens"_a, "normalized_tokens"_a, "classes"_a.none(),
          "normalizer"_a, "prefix_space"_a, "unknown"_a.none(), "part_size"_a)
      .def(
          "lists",
          [](const BoundEncoder& self, const nb::tuple& texts, int recognize, size_t threads,
             std::optional<size_t> limit) {
            const Batch batch =
                run_batch(self.encoder, texts, self.options(recognize, threads, limit));
            return to_rows(batch.rows(),
                           [&](size_t row) { return to_list(batch.ids(row), batch.length(row)); });
          },
          "texts"_a, "recognize"_a, "threads"_a, "limit"_a.none())
      .def(
          "arrays",
          [](const BoundEncoder& self, const nb::tuple& texts, int recognize, size_t threads,
             std::optional<size_t> limit, bool offsets, bool starts_text, bool ends_text) {
            BatchOptions options = self.options(recognize, threads, limit);
            options.offsets = offsets;
            options.starts_text = starts_text;
            options.ends_text = ends_text;
            Batch batch = run_batch(self.encoder, texts, options);
            auto& [ids, spans] = batch.tokens;
            return nb::make_tuple(
                to_array<Id>(ids, ids.size()), to_array<int64_t>(batch.bounds, batch.bounds.size()),
                offsets ? to_array<int64_t>(spans, spans.size(), size_t{2}) : nb::none());
          },
          "texts"_a, "recognize"_a, "threads"_a, "limit"_a.none() = nb::none(), "offsets"_a = false,
          "starts_text"_a = true, "ends_text"_a = true)
      .def(
          "columns",
          [](const BoundEncoder& self, const nb::tuple& texts, int recognize, size_t threads,
             std::optional<size_t> limit, const RowFormat& format, nb::handle pad_to) {
            return to_columns(
                run_batch(self.encoder, texts, self.options(recognize, threads, limit)), format,
                pad_to);
          },
          "texts"_a, "recognize"_a, "threads"_a, "limit"_a.none(), "format"_a, "pad_to"_a.none())
      .def("documents",
           [](const BoundEncoder& self, const nb::tuple& texts, int recognize, size_t threads,
              const std::vector<Id>& before, const std::vector<Id>& after, bool is_wide) {
             return to_documents(
                 run_batch(self.encoder, texts, self.options(recognize, threads, std::nullopt)),
                 before, after, is_wide);
           })
      .def("count",
           [](const BoundEncoder& self, const nb::tuple& texts, int recognize, size_t threads) {
             BatchOptions options = self.options(recognize, threads, std::nullopt);
             options.count_only = true;
             return run_batch(self.encoder, texts, options).bounds.end()[-1];
           })
      .def("sample",
           [](const BoundEncoder& self, nb::handle object, int recognize, uint64_t threshold,
              uint64_t seed) {
             const Text text = text_of(object);
             Scratch scratch;
             scratch.queue.dropout.emplace(threshold, seed);
             Tokens tokens;
             {
               ReleasedGil released(text.size);
               scratch.watch.poll = [&released] { released.check_signals(); };
               self.encoder.enqueue(text, {0, text.size, true, true},
                                    static_cast<Recognize>(recognize), false, scratch);
               self.encoder.matcher.flush(scratch.queue, scratch.watch, tokens, {});
             }
             return to_list(tokens.ids.data(), tokens.ids.size());
           })
      .def("next_cut", [](const BoundEncoder& self, nb::handle object, size_t from, size_t to,
                          bool between_tokens) {
        Scratch scratch;
        return self.encoder.next_cut(text_of(object), from, to, scratch, between_tokens);
      });
}

void bind_rows(nb::module_& module) {
  using Fields = std::tuple<std::vector<Id>, std::optional<Id>, std::vector<Id>, Id>;
  nb::class_<RowFormat>(module, "RowFormat")
      .def("__init__", [](RowFormat* self, const std::vector<Fields>& fields, bool pads_left,
                          bool wants_arrays) {
        std::vector<Column> columns;
        for (const auto& [before, constant, after, filler] : fields) {
          columns.push_back({before, constant, after, filler});
          if (columns.back().added() != columns[0].added())
            throw nb::value_error("the columns differ in length");
        }
        new (self) RowFormat{std::move(columns), pads_left, wants_arrays};
      });
  module.def("to_lists", [](const Vector<Id>& ids, const Vector<int64_t>& bounds) {
    return to_rows(std::max<size_t>(bounds.size(), 1) - 1, [&](size_t row) {
      const auto [begin, count] = checked_row(bounds, row, ids.size());
      return to_list(ids.data() + begin, count);
    });
  });
  module.def("to_pair_lists", [](const Vector<int64_t>& numbers, const Vector<int64_t>& bounds) {
    return to_rows(std::max<size_t>(bounds.size(), 1) - 1, [&](size_t row) {
      const auto [begin, count] = checked_row(bounds, row, numbers.size() / 2);
      return to_pairs(numbers.data() + 2 * begin, count);
    });
  });
}

}  // namespace

NB_MODULE(native, module) {
  // A tokenizer in a global or a cache is alive at exit, and is no leak.
  nb::set_leak_warnings(false);
  bind_tables(module);
  bind_rows(module);
  bind_encoder(module);
  bind_training(module);
  nb::class_<Decoder>(module, "Decoder")
      .def("__init__",
           [](Decoder* self, const nb::tuple& surfaces, const std::vector<uint32_t>& special_ids) {
             new (self) Decoder(views_of(surfaces), special_ids);
           })
      .def("decode", &decode_list)
      .def("decode", &decode_array<int32_t>, "ids"_a.noconvert(), "skip_unknown"_a,
           "skip_special"_a)
      .def("decode", &decode_array<int64_t>, "ids"_a.noconvert(), "skip_unknown"_a,
           "skip_special"_a);
  module.def("allow_vectors", &allow_vectors);
  module.def("read_json_string", [](const nb::bytes& source, size_t start) -> nb::object {
    Buffer<char> text;
    const std::optional<size_t> size = read_json_string(view_of(source).substr(start), text);
    if (!size) return nb::none();
    return nb::make_tuple(nb::bytes(text.data(), text.size()), start + *size);
  });
}
