// Defines the Python module `native`, and binds the tables, the encoder and the decoder.
//
// `core/backend.py` lists what the module exports. Only the binding files, `gil.hpp` and
// `objects.*` use Python's API.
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
#include "json_lines.hpp"

using namespace hf_trie;
using namespace nb::literals;

namespace {

Batch run_batch(const Encoder& encoder, const nb::tuple& objects, BatchOptions options) {
  return hf_trie::run_batch(encoder, texts_of(objects), std::move(options));
}

// The fields are those of `AddedToken`, in the same order.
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
Decoder::Result decode(const Decoder& decoder, const Int* ids, size_t count, bool skip_unknown,
                       bool skip_special) {
  const ReleasedGil released(count);
  return decoder.decode(ids, count, skip_unknown, skip_special);
}

template <class Int>
Decoder::Result decode(const Decoder& decoder, const Vector<Int>& ids, bool skip_unknown,
                       bool skip_special) {
  return decode(decoder, ids.data(), ids.size(), skip_unknown, skip_special);
}

Decoder::Result decode(const Decoder& decoder, const nb::list& list, bool skip_unknown,
                       bool skip_special) {
  Buffer<Id> ids;
  const size_t size = list.size();
  Id* out = ids.room_for(size);
  // An item's `__index__` can run arbitrary code that shortens the list, so the size is read again
  // in each round.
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

// Returns a tuple of the three fields of `Decoder::Result`.
template <class Ids>
nb::tuple decode_to_bytes(const Decoder& decoder, const Ids& ids, bool skip_unknown,
                          bool skip_special) {
  const Decoder::Result result = decode(decoder, ids, skip_unknown, skip_special);
  const nb::object bytes = checked(
      PyBytes_FromStringAndSize(result.bytes.data(), static_cast<Py_ssize_t>(result.bytes.size())));
  return nb::make_tuple(bytes, result.first_id, result.unknown_at);
}

// Returns a `str`. Unknown ids are skipped, and invalid UTF-8 becomes U+FFFD.
template <class Ids>
nb::object decode_to_text(const Decoder& decoder, const Ids& ids, bool skip_special) {
  const Buffer<char> bytes = decode(decoder, ids, true, skip_special).bytes;
  return checked(
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

// Binds the immutable tables from which Python assembles an encoder.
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
             bool prefix_space, std::optional<Id> unknown, size_t part_size, size_t cut_context) {
            new (self) BoundEncoder{{{std::move(trie), std::move(wordpiece), unknown},
                                     added_tokens_of(raw_tokens, classes),
                                     added_tokens_of(normalized_tokens, classes),
                                     normalizer,
                                     prefix_space,
                                     cut_context},
                                    part_size};
          },
          "trie"_a, "wordpiece"_a.none(), "raw_tokens"_a, "normalized_tokens"_a, "classes"_a.none(),
          "normalizer"_a, "prefix_space"_a, "unknown"_a.none(), "part_size"_a, "cut_context"_a)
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
      .def("documents",
           [](const BoundEncoder& self, const nb::tuple& texts, int recognize, size_t threads,
              const std::vector<Id>& before, const std::vector<Id>& after, bool is_32_bit) {
             return to_documents(
                 run_batch(self.encoder, texts, self.options(recognize, threads, std::nullopt)),
                 before, after, is_32_bit);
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
               scratch.poller.poll = [&released] { released.check_signals(); };
               self.encoder.enqueue(text, {0, text.size, true, true},
                                    static_cast<Recognize>(recognize), false, scratch);
               self.encoder.matcher.flush(scratch.queue, scratch.poller, tokens, {});
             }
             return to_list(tokens.ids.data(), tokens.ids.size());
           })
      .def("next_cut", [](const BoundEncoder& self, nb::handle object, size_t from, size_t to,
                          bool between_tokens) {
        Scratch scratch;
        return self.encoder.next_cut(text_of(object), from, to, scratch, between_tokens);
      });
}

}  // namespace

NB_MODULE(native, module) {
  // A tokenizer in a global variable or a cache is still alive at exit, which is not a leak.
  nb::set_leak_warnings(false);
  bind_tables(module);
  bind_encoder(module);
  bind_rows(module);
  bind_training(module);
  nb::class_<Decoder>(module, "Decoder")
      .def("__init__",
           [](Decoder* self, const nb::tuple& surfaces, const std::vector<uint32_t>& special_ids) {
             new (self) Decoder(views_of(surfaces), special_ids);
           })
      .def("decode", &decode_to_bytes<nb::list>)
      .def("decode", &decode_to_bytes<Vector<int32_t>>, "ids"_a.noconvert(), "skip_unknown"_a,
           "skip_special"_a)
      .def("decode", &decode_to_bytes<Vector<int64_t>>, "ids"_a.noconvert(), "skip_unknown"_a,
           "skip_special"_a)
      .def("text", &decode_to_text<nb::list>)
      .def("text", &decode_to_text<Vector<int32_t>>, "ids"_a.noconvert(), "skip_special"_a)
      .def("text", &decode_to_text<Vector<int64_t>>, "ids"_a.noconvert(), "skip_special"_a);
  module.def("allow_vectors", &allow_vectors);
  module.def("are_utf8", [](const nb::tuple& packed) {
    const std::vector<Text> texts = texts_of(packed);
    const ReleasedGil released(total_size(texts));
    return std::all_of(texts.begin(), texts.end(), [](const Text& text) {
      return is_utf8({static_cast<const char*>(text.data), text.size});
    });
  });
  module.def("read_json_lines", [](const nb::bytes& lines, const nb::tuple& keys) {
    const std::string_view text = view_of(lines);
    const std::vector<std::string_view> names = views_of(keys);
    JsonLines read = [&] {
      const ReleasedGil released(text.size());
      return read_json_lines(text, names);
    }();
    return nb::make_tuple(to_array<uint8_t>(read.texts, read.texts.size()),
                          to_array<int64_t>(read.bounds, read.bounds.size()), read.others);
  });
}
