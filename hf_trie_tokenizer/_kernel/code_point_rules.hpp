// Expand, reorder, compose: the shape of Unicode normalization, of lowercasing and of BERT's
// normalizer. Python supplies the tables.
#pragma once

#include <string>
#include <tuple>
#include <unordered_map>

#include "char_filter.hpp"
#include "normalizer.hpp"

namespace hf_trie {

class CodePointRules final : public Rewriter {
 public:
  using Expansions = std::vector<std::pair<uint32_t, std::vector<uint32_t>>>;
  using Classes = std::vector<std::pair<uint32_t, uint8_t>>;
  using Compositions = std::vector<std::tuple<uint32_t, uint32_t, uint32_t>>;

  CodePointRules(const Expansions& expansions, const Classes& classes,
                 const Compositions& compositions);

  Traced rewrite(const Traced& text, TracedBuffer& out) const override;
  bool separates(char32_t, char32_t right) const override { return info_[right].starts_cluster; }

 private:
  // A cluster is a stretch of text that is rewritten without a look at its neighbours.
  struct Info {
    uint32_t rule = 0;  // An index into `rules_`, or 0 where the character expands to itself.
    uint8_t combining_class = 0;
    bool starts_cluster = true;
    bool is_settled = true;  // Stays as it is, unless marks are out of order.
    bool is_second = false;  // Can compose with an earlier character.
  };
  struct Rule {
    std::vector<uint32_t> expansion;
    std::string alone;  // The result where the character is a whole cluster.
  };
  // The characters of a cluster. Origins are kept apart, and only where offsets are wanted.
  struct Items {
    Buffer<char32_t> codes;
    std::vector<Span> origins;
  };
  // The first unsettled cluster from some place on. Both are the text's size if there is none.
  struct Cluster {
    size_t begin, end;
  };

  Cluster next_unsettled(std::string_view text, size_t at, CharFilter::Search& search) const;
  void copy_settled(const Traced& text, TracedBuffer& out) const;
  void rewrite_cluster(const Traced& cluster, Items& items, TracedBuffer& out) const;
  void reorder(Buffer<char32_t>& codes) const;
  void compose(Items& items) const;

  CodePointTable<Info> info_;
  std::vector<Rule> rules_;
  std::unordered_map<uint64_t, char32_t> compositions_;

  // ASCII that maps to one ASCII character counts as settled, and is mapped while it is copied.
  ByteMap byte_map_{ByteMap::kItself};
  bool maps_ascii_ = false;
  CharFilter notable_;  // All but settled characters of class 0 that start clusters.
};

}  // namespace hf_trie
