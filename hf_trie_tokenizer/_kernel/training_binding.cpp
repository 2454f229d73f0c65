// Binds the trainer's loops. The sizes of arrays are checked here, so that no index can go out of
// bounds.
#include <nanobind/stl/shared_ptr.h>

#include "binding.hpp"
#include "gil.hpp"
#include "pricer.hpp"
#include "unit_counter.hpp"

namespace hf_trie {
namespace {

using Bytes = Vector<uint8_t>;
using Numbers = Vector<int64_t>;
using Rows = nb::ndarray<const uint64_t, nb::shape<-1, UnitCounter::kColumns>, nb::c_contig,
                         nb::device::cpu>;

void require(bool holds, const char* problem) {
  if (!holds) throw nb::value_error(problem);
}

std::string_view as_view(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::vector<uint8_t> as_vector(const Bytes& bytes) {
  return {bytes.data(), bytes.data() + bytes.size()};
}

// Runs `work(poller)` without the GIL. Each poll lets Ctrl-C cancel the work.
template <class Work>
auto run_interruptibly(Work work) {
  ReleasedGil released(SIZE_MAX);
  Poller poller{[&released] { released.check_signals(); }};
  return work(poller);
}

// Checks that the bounds divide the text into units that each end in a barrier, and returns a view
// of them.
Units units_of(const Bytes& text, const Numbers& bounds, const int64_t* weights) {
  require(bounds.size() > 0 && bounds(0) == 0 && text.size() <= INT32_MAX &&
              bounds(bounds.size() - 1) == static_cast<int64_t>(text.size()),
          "the bounds are not those of the text");
  for (size_t row = 0; row + 1 < bounds.size(); ++row) {
    const auto [begin, size] = checked_row(bounds, row, text.size());
    require(size > 0 && size <= UINT16_MAX && as_view(text)[begin + size - 1] == kBarrier,
            "a unit must be short, and end in a barrier");
  }
  return {as_view(text), bounds.data(), weights, bounds.size() - 1};
}

void bind_counter(nb::module_& module) {
  nb::class_<PairTable>(module, "PairTable")
      .def("__init__",
           [](PairTable* self, const Bytes& kinds, const Bytes& values, uint8_t inside_character) {
             new (self) PairTable(as_vector(kinds), as_vector(values), inside_character);
           })
      .def("apply", [](const PairTable& self, const Bytes& text) {
        Buffer<uint8_t> values;
        uint8_t* const out = values.room_for(text.size());
        self.apply(as_view(text), out);
        values.end_at(out + text.size());
        return to_array<uint8_t>(values, values.size());
      });

  nb::class_<UnitCounter>(module, "UnitCounter")
      .def(
          "__init__",
          [](UnitCounter* self, const BoundEncoder& bound, std::shared_ptr<const PairTable> cuts,
             const Bytes& joined, size_t threads) {
            new (self) UnitCounter(bound.encoder, std::move(cuts), as_vector(joined), threads);
          },
          nb::keep_alive<1, 2>())
      .def("add",
           [](UnitCounter& self, const nb::tuple& objects, const Numbers& documents) {
             const std::vector<std::string_view> texts = views_of(objects);
             require(documents.size() == texts.size(), "each text needs a document");
             run_interruptibly(
                 [&](Poller& poller) { self.add(texts, documents.data(), poller.poll); });
           })
      .def("size", &UnitCounter::size)
      .def("text_bytes", &UnitCounter::text_bytes)
      .def("documents", &UnitCounter::documents)
      .def("rows",
           [](const UnitCounter& self) {
             Buffer<uint64_t> rows = self.rows();
             return to_array<uint64_t>(rows, self.size(), UnitCounter::kColumns);
           })
      .def("texts",
           [](const UnitCounter& self) {
             Buffer<char> texts = self.texts();
             return to_array<uint8_t>(texts, texts.size());
           })
      .def("rewrite", [](UnitCounter& self, const Rows& rows) {
        require(rows.shape(0) == self.size(), "each unit needs a row");
        self.rewrite(rows.data());
      });
}

void bind_search(nb::module_& module) {
  module.def("join_units", [](const Bytes& text, const Numbers& bounds, const Numbers& order) {
    Buffer<char> joined;
    for (size_t i = 0; i < order.size(); ++i) {
      require(order(i) >= 0 && static_cast<size_t>(order(i)) + 1 < bounds.size(), "no such unit");
      const auto [begin, size] = checked_row(bounds, static_cast<size_t>(order(i)), text.size());
      joined.append(as_view(text).data() + begin, size);
      joined.push(kBarrier);
    }
    return to_array<uint8_t>(joined, joined.size());
  });

  module.def("find_substrings", [](const Bytes& text, const Numbers& bounds, const Numbers& weights,
                                   const Numbers& documents, const Bytes& can_start,
                                   size_t max_count, size_t characters) {
    const Units units = units_of(text, bounds, weights.data());
    require(weights.size() == units.count && documents.size() == units.count &&
                can_start.size() == text.size(),
            "the arrays are not those of the units");
    Substrings found = run_interruptibly([&](Poller& poller) {
      return find_substrings(units, documents.data(), can_start.data(), max_count, characters,
                             poller);
    });
    const size_t columns = Substrings::kColumns, count = found.columns.size() / columns;
    return nb::make_tuple(to_array<int64_t>(found.columns, columns, count),
                          to_array<uint32_t>(found.longest, text.size()));
  });

  nb::class_<Pricer>(module, "Pricer")
      .def("__init__",
           [](Pricer* self, const LanedTrie& fixed, const Bytes& text, const Numbers& bounds,
              const Bytes& costs, const Vector<uint32_t>& longest, const Vector<uint32_t>& parents,
              const Bytes& sizes, bool whole_words) {
             const Units units = units_of(text, bounds, nullptr);
             require(costs.size() == text.size() && longest.size() == text.size() &&
                         parents.size() == sizes.size(),
                     "the arrays are not those of the units");
             std::vector<Pricer::Candidate> candidates;
             for (size_t i = 0; i < sizes.size(); ++i) candidates.push_back({parents(i), sizes(i)});
             run_interruptibly([&](Poller& poller) {
               new (self) Pricer(fixed, units, costs.data(), longest.data(), std::move(candidates),
                                 whole_words, poller);
             });
           })
      .def("price", [](const Pricer& self, const Bytes& is_chosen, const Numbers& weights,
                       size_t first, size_t last, bool counts_uses) {
        require(
            is_chosen.size() == self.size() && last <= std::min(weights.size(), self.unit_count()),
            "the arrays are not those of the units");
        Buffer<int64_t> values = run_interruptibly([&](Poller& poller) {
          return self.price(is_chosen.data(), weights.data(), first, last, counts_uses, poller);
        });
        return to_array<int64_t>(values, values.size());
      });
}

}  // namespace

void bind_training(nb::module_& module) {
  bind_counter(module);
  bind_search(module);
}

}  // namespace hf_trie
