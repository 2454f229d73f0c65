// With `gil.hpp`, the only file that knows Python. `core/backend.py` lists its exports.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "batch.hpp"
#include "character_map.hpp"
#include "code_point_rules.hpp"
#include "decoder.hpp"
#include "gil.hpp"
#include "pricer.hpp"
#include "table.hpp"

namespace nb = nanobind;
using namespace nb::literals;
using namespace hf_trie;

namespace {

template <class T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

nb::object checked(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

std::string_view view_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

// A tuple of bytes or None. It keeps the views alive, and no other thread can change it.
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

template <class Item, class T, class... Shape>
nb::object to_array(Buffer<T>& buffer, Shape... shape) {
  std::unique_ptr<void, void (*)(void*)> data(buffer.release(), std::free);
  const nb::capsule owner(data.get(), [](void* memory) noexcept { std::free(memory); });
  return nb::cast(nb::ndarray<nb::numpy, Item>(data.release(), {shape...}, owner));
}

// Making a Python int for each token would take longer than finding the token, so all lists share
// one int for each id. Guarded by the GIL, and never freed: lists may outlive the module.
nb::object to_list(const Id* ids, size_t count) {
  static auto& shared_ints = *new std::vector<PyObject*>();
  nb::object list = checked(PyList_New(static_cast<Py_ssize_t>(count)));
  PyObject** const items = reinterpret_cast<PyListObject*>(list.ptr())->ob_item;
  for (size_t i = 0; i < count; ++i) {
    // Eight are looked up before any is counted: see `pack_cells` in vectors.cpp.
    for (PyObject* eight[8]; i + 8 < count; i += 8) {
      bool are_made = true;
      for (size_t k = 0; k < 8; ++k) {
        const auto index = static_cast<uint32_t>(ids[i + k]);
        eight[k] = index < shared_ints.size() ? shared_ints[index] : nullptr;
        are_made &= eight[k] != nullptr;
      }
      if (!are_made) break;
      for (size_t k = 0; k < 8; ++k) items[i + k] = Py_NewRef(eight[k]);
    }
    const Id id = ids[i];
    const auto index = static_cast<uint32_t>(id);
    PyObject* number = index < shared_ints.size() ? shared_ints[index] : nullptr;
    if (number == nullptr) {
      if (index < node::kMaxIds && index >= shared_ints.size()) shared_ints.resize(index + 1);
      number = checked(PyLong_FromLong(id)).release().ptr();
      if (index < shared_ints.size()) shared_ints[index] = Py_NewRef(number);
    } else {
      Py_INCREF(number);
    }
    items[i] = number;
  }
  return list;
}

nb::list to_lists(const Id* ids, size_t count, const int64_t* bounds, size_t bound_count) {
  nb::list rows;
  for (size_t row = 1; row < bound_count; ++row) {
    const auto begin = static_cast<uint64_t>(bounds[row - 1]),
               end = static_cast<uint64_t>(bounds[row]);
    if (begin > end || end > count) throw nb::value_error("the bounds do not fit the ids");
    const nb::object list = to_list(ids + begin, end - begin);
    // Or else making the later rows starts collections, which read every id of the earlier ones.
    PyObject_GC_UnTrack(list.ptr());
    rows.append(list);
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
  for (const nb::handle list : rows) {
    if (!PyObject_GC_IsTracked(list.ptr())) PyObject_GC_Track(list.ptr());
  }
  return rows;
}

nb::object to_table(const Vector<Id>& ids, const Vector<int64_t>& bounds,
                    std::vector<int64_t> before, std::optional<int64_t> constant,
                    std::vector<int64_t> after, int64_t filler, size_t width, bool pads_left) {
  const size_t rows = std::max<size_t>(bounds.size(), 1) - 1;
  const RowPattern pattern{std::move(before), std::move(after), filler, width, pads_left};
  Buffer<int64_t> table =
      tabulate(bounds.data(), rows, pattern, [&](size_t begin, size_t count, int64_t* out) {
        if (begin > ids.size() || count > ids.size() - begin)
          throw nb::value_error("the bounds do not fit the ids");
        if (constant) {
          std::fill_n(out, count, *constant);
        } else {
          std::copy_n(ids.data() + begin, count, out);
        }
      });
  return to_array<int64_t>(table, rows, width);
}

Batch run_batch(const Encoder& encoder, const nb::tuple& objects, BatchOptions options) {
  std::vector<Text> texts;
  texts.reserve(objects.size());
  size_t work = 0;
  for (const nb::handle object : objects) work += texts.emplace_back(text_of(object)).size;
  ReleasedGil released(work);
  options.poll = [&released] { released.check_signals(); };
  return encode_batch(encoder, texts, options);
}

using TokenFields = std::tuple<nb::bytes, Id, bool, bool, bool, bool>;

// The encoder, and the size of part that it works in.
struct BoundEncoder {
  Encoder encoder;
  size_t part_size;

  BatchOptions options(int recognize, size_t threads, std::optional<size_t> limit) const {
    BatchOptions made;
    made.recognize = static_cast<Recognize>(recognize);
    made.threads = threads;
    made.limit = limit.value_or(SIZE_MAX);
    made.part_size = part_size;
    return made;
  }
};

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
            return to_lists(batch.tokens.ids.data(), batch.tokens.ids.size(), batch.bounds.data(),
                            batch.bounds.size());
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
      .def("count",
           [](const BoundEncoder& self, const nb::tuple& texts, int recognize, size_t threads) {
             BatchOptions options = self.options(recognize, threads, std::nullopt);
             options.count_only = true;
             return run_batch(self.encoder, texts, options).bounds.data()[texts.size()];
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

void bind_pricer(nb::module_& module) {
  nb::class_<Pricer>(module, "Pricer")
      .def("__init__",
           [](Pricer* self, std::shared_ptr<const LanedTrie> trie, const nb::tuple& pieces,
              const nb::tuple& candidates, uint8_t word_cut_cost) {
             new (self)
                 Pricer(std::move(trie), views_of(pieces), views_of(candidates), word_cut_cost);
           })
      .def("price",
           [](const Pricer& self, const nb::tuple& objects, const Vector<int64_t>& documents) {
             const std::vector<std::string_view> texts = views_of(objects);
             if (documents.size() != texts.size())
               throw nb::value_error("each text needs a document");
             Buffer<int64_t> prices = [&] {
               const ReleasedGil released(SIZE_MAX);
               return self.price(texts, documents.data());
             }();
             return to_array<int64_t>(prices, self.size(), size_t{2});
           });
}

}  // namespace

NB_MODULE(native, module) {
  // A tokenizer in a global or a cache is alive at exit, and is no leak.
  nb::set_leak_warnings(false);
  bind_tables(module);
  bind_encoder(module);
  bind_pricer(module);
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
  module.def("to_table", &to_table, "ids"_a, "bounds"_a, "before"_a, "constant"_a.none(), "after"_a,
             "filler"_a, "width"_a, "pads_left"_a);
  module.def("to_lists", [](const Vector<Id>& ids, const Vector<int64_t>& bounds) {
    return to_lists(ids.data(), ids.size(), bounds.data(), bounds.size());
  });
}
