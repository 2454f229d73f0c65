// Rewrites text in three steps: it expands each code point, reorders combining marks, and composes
// pairs. Unicode normalization, lowercasing and BERT's normalizer all have this form, and differ
// only in the tables that Python supplies.
//
// A cluster is a run of characters that can be rewritten without looking at its neighbours,
// typically a letter and its combining marks. The quick check is a pass that finds the few clusters
// that may change, without decoding the text between them.
#pragma once

#include <string>
#include <tuple>
#include <unordered_map>

#include "char_filter.hpp"
#include "normalizer.hpp"

namespace hf_trie {

class CodePointRules final : public Rewriter {
 public:
  // These tables map a code point to its expansion, a code point to its combining class, and two
  // code points to their composite.
  using Expansions = std::vector<std::pair<uint32_t, std::vector<uint32_t>>>;
  using Classes = std::vector<std::pair<uint32_t, uint8_t>>;
  using Compositions = std::vector<std::tuple<uint32_t, uint32_t, uint32_t>>;

  CodePointRules(const Expansions& expansions, const Classes& classes,
                 const Compositions& compositions);

  Traced rewrite(const Traced& text, TracedBuffer& out) const override;
  bool separates(char32_t, char32_t right) const override { return info_[right].starts_cluster; }

 private:
  struct Info {
    // This is an index into `rules_`, or 0 if the character expands to itself.
    uint32_t rule = 0;
    uint8_t combining_class = 0;
    bool starts_cluster = true;
    // This is true if the character can be copied, through `byte_map_`, as long as the marks around
    // it are in order. A character for which it is false may still come out unchanged.
    bool can_be_copied = true;
    // This is true if the character can compose with an earlier one.
    bool is_second = false;
  };
  struct Rule {
    std::vector<uint32_t> expansion;
    // This is the finished UTF-8 for a cluster that consists of the character alone.
    std::string alone;
  };
  // Holds the code points of the cluster that is being rewritten. `origins` stays empty unless
  // offsets are wanted.
  struct ClusterChars {
    Buffer<char32_t> codes;
    std::vector<Span> origins;
  };
  struct Cluster {
    size_t begin, end;
  };

  Cluster next_cluster_to_rewrite(std::string_view text, size_t at,
                                  CharFilter::Search& search) const;
  void copy_and_map_ascii(const Traced& text, TracedBuffer& out) const;
  void rewrite_cluster(const Traced& cluster, ClusterChars& chars, TracedBuffer& out) const;
  void reorder(Buffer<char32_t>& codes) const;
  void compose(ClusterChars& chars) const;

  CodePointTable<Info> info_;
  std::vector<Rule> rules_;
  std::unordered_map<uint64_t, char32_t> compositions_;

  // An ASCII character that becomes one other byte, as `A` becomes `a`, is mapped as it is copied.
  ByteMap byte_map_{ByteMap::kItself};
  bool maps_ascii_ = false;
  // This holds each character at which the quick check must stop, and a search may report others
  // too. Every character that is not in it can be copied, has class 0, and starts a cluster.
  CharFilter needs_check_;
};

}  // namespace hf_trie
