// Implements table-driven normalization. Most text is only checked and copied, and just the
// clusters that change are decoded.
#include "code_point_rules.hpp"

#include <numeric>

namespace hf_trie {
namespace {

// This placeholder, which `core/unicode/rules.py` also defines, stands for an accent of class 0
// that BERT removes. Combining marks must not be reordered across it. It is never written to the
// output.
constexpr char32_t kBarrier = 0xD800;

constexpr uint64_t pair_key(char32_t first, char32_t second) {
  return uint64_t{first} << 32 | second;
}

char32_t checked(uint32_t code) {
  if (code >= kCodePoints) throw std::invalid_argument("not a code point");
  return code;
}

}  // namespace

CodePointRules::CodePointRules(const Expansions& expansions, const Classes& classes,
                               const Compositions& compositions)
    : rules_(1) {
  for (const auto& [code, combining_class] : classes) {
    Info& info = info_.edit(code);
    info.combining_class = combining_class;
    info.starts_cluster = false;
  }
  for (const auto& [first, second, composed] : compositions) {
    compositions_[pair_key(first, second)] = checked(composed);
    Info& info = info_.edit(second);
    info.is_second = true;
    info.starts_cluster = info.can_be_copied = false;
  }
  for (const auto& [code, expansion] : expansions) {
    for (const uint32_t part : expansion) checked(part);
    info_.edit(code).rule = static_cast<uint32_t>(rules_.size());
    rules_.push_back({expansion, {}});
  }
  // Precompute what each expanding character becomes when it is a cluster by itself.
  ClusterChars chars;
  TracedBuffer out;
  for (const auto& [code, expansion] : expansions) {
    char bytes[4];
    const Traced alone{{bytes, static_cast<size_t>(write_char(code, bytes) - bytes)}};
    out.restart(alone);
    rewrite_cluster(alone, chars, out);
    Info& info = info_.edit(code);
    rules_[info.rule].alone = out.view().bytes;
    // A character that expands to nothing lets the combining marks on its two sides meet, which
    // matters only if these tables have marks to sort.
    info.starts_cluster = expansion.empty() ? classes.empty()
                                            : info_[expansion[0]].combining_class == 0 &&
                                                  !info_[expansion[0]].is_second;
    info.can_be_copied = info.starts_cluster && out.view().bytes == alone.bytes;
  }
  // ASCII that maps to a single byte is handled by `byte_map_`, which is much faster than a rule.
  for (const auto& [code, expansion] : expansions) {
    Info& info = info_.edit(code);
    const std::string& alone = rules_[info.rule].alone;
    if (code < 0x80 && info.starts_cluster && !info.can_be_copied && alone.size() == 1) {
      byte_map_.set(static_cast<uint8_t>(code), byte_at(alone, 0));
      info.can_be_copied = maps_ascii_ = true;
    }
  }
  info_.for_each_edited([&](char32_t code, const Info& info) {
    // The filter searches UTF-8, which cannot hold a surrogate, whatever the tables say of one.
    if (is_surrogate(code)) return;
    if (!info.can_be_copied || !info.starts_cluster || info.combining_class != 0)
      needs_check_.add(code);
  });
}

Traced CodePointRules::rewrite(const Traced& text, TracedBuffer& out) const {
  CharFilter::Search search(needs_check_, text.bytes);
  Cluster cluster = next_cluster_to_rewrite(text.bytes, 0, search);
  if (cluster.begin == text.size() && !maps_ascii_) return text;
  out.restart(text);
  ClusterChars chars;
  for (size_t done = 0;;
       done = cluster.end, cluster = next_cluster_to_rewrite(text.bytes, done, search)) {
    if (cluster.begin > done) copy_and_map_ascii(text.slice(done, cluster.begin), out);
    if (cluster.begin == text.size()) return out.view();
    const Char first = char_at(text.bytes, cluster.begin);
    if (const uint32_t rule = info_[first.code].rule;
        rule != 0 && cluster.begin + first.size == cluster.end) {
      out.write(rules_[rule].alone, text.origin(cluster.begin, cluster.end));
    } else {
      rewrite_cluster(text.slice(cluster.begin, cluster.end), chars, out);
    }
  }
}

// Returns the first cluster from `at` on that may change, or an empty range at the end of the text.
// This is the quick check of Unicode Standard Annex 15.
CodePointRules::Cluster CodePointRules::next_cluster_to_rewrite(std::string_view text, size_t at,
                                                                CharFilter::Search& search) const {
  size_t begin = at;
  uint8_t last_class = 0;
  for (size_t previous_end = at; (at = search.next(at)) < text.size(); previous_end = at) {
    Char next = char_at(text, at);
    const Info info = info_[next.code];
    // If the search skipped characters, the one before `at` has class 0 and starts a cluster.
    const bool skipped_some = at > previous_end;
    if (skipped_some) last_class = 0;
    if (info.starts_cluster) {
      begin = at;
    } else if (skipped_some) {
      begin = at - char_before(text, at).size;
    }
    at += next.size;
    // A starter, which is a character of class 0, is never out of order. To spare a branch, the
    // cast makes class 0 compare as 256, and leaves the other classes as they are.
    const bool is_out_of_order = static_cast<uint8_t>(info.combining_class - 1) + 1 < last_class;
    if (!info.can_be_copied || is_out_of_order) {
      while (at < text.size() && !info_[(next = char_at(text, at)).code].starts_cluster)
        at += next.size;
      return {begin, at};
    }
    last_class = info.combining_class;
  }
  return {at, at};
}

// Copies text that passed the quick check, and applies `byte_map_` on the way.
void CodePointRules::copy_and_map_ascii(const Traced& text, TracedBuffer& out) const {
  maps_ascii_ ? out.copy_mapped(text, byte_map_) : out.copy(text);
}

// Expands, reorders and composes one cluster, and appends the result to `out`.
void CodePointRules::rewrite_cluster(const Traced& cluster, ClusterChars& chars,
                                     TracedBuffer& out) const {
  auto& [codes, origins] = chars;
  codes.truncate(0);
  origins.clear();
  codes.room_for(cluster.size());
  for (size_t at = 0; at < cluster.size();) {
    const Char next = char_at(cluster.bytes, at);
    const uint32_t rule = info_[next.code].rule;
    if (rule == 0) codes.push(next.code);
    for (const uint32_t code : rules_[rule].expansion) codes.push(code);
    if (out.tracing) origins.resize(codes.size(), cluster.origin(at, at + next.size));
    at += next.size;
  }
  // The origins are not reordered with the code points, so that offsets never run backwards.
  reorder(codes);
  if (!compositions_.empty()) compose(chars);
  char* end = out.bytes.room_for(4 * codes.size());
  for (size_t i = 0; i < codes.size(); ++i) {
    if (codes[i] == kBarrier) continue;
    char* const begin = std::exchange(end, write_char(codes[i], end));
    if (out.tracing) out.origins.repeat(origins[i], static_cast<size_t>(end - begin));
  }
  const size_t start = out.bytes.size();
  out.bytes.end_at(end);
  // A cluster that came out unchanged keeps its own origins. Decomposing and recomposing a letter
  // would otherwise blur the origins of the marks after it.
  if (out.tracing && out.view().bytes.substr(start) == cluster.bytes) {
    out.origins.truncate(start);
    out.origins.append(cluster.origins, cluster.size());
  }
}

// Sorts each run of combining marks by class, stably. Short runs use an insertion sort, and long
// runs a counting sort, so that the time stays linear.
void CodePointRules::reorder(Buffer<char32_t>& codes) const {
  constexpr ptrdiff_t kShortRun = 16;
  const auto class_of = [&](char32_t code) { return info_[code].combining_class; };
  const auto by_class = [&](char32_t a, char32_t b) { return class_of(a) < class_of(b); };
  for (auto first = codes.begin(), last = first;
       (first = std::find_if(last, codes.end(), class_of)) != codes.end();) {
    last = std::find_if_not(first, codes.end(), class_of);
    if (last - first <= kShortRun) {
      for (auto mark = first + 1; mark < last; ++mark) {
        std::rotate(std::upper_bound(first, mark, *mark, by_class), mark, mark + 1);
      }
      continue;
    }
    Buffer<char32_t> run;
    run.append(first, static_cast<size_t>(last - first));
    std::array<ptrdiff_t, 257> bucket_starts{};
    for (const char32_t mark : run) ++bucket_starts[class_of(mark) + 1u];
    std::partial_sum(bucket_starts.begin(), bucket_starts.end(), bucket_starts.begin());
    for (const char32_t mark : run) first[bucket_starts[class_of(mark)]++] = mark;
  }
}

// Performs canonical composition: a character merges into the last starter if the two have a
// composite, and no character between them has the same or a higher class.
void CodePointRules::compose(ClusterChars& chars) const {
  auto& [codes, origins] = chars;
  char32_t* starter = nullptr;
  size_t kept = 0;
  for (size_t i = 0; i < codes.size(); ++i) {
    const Info info = info_[codes[i]];
    if (starter && info.is_second &&
        (starter == &codes[kept - 1] ||
         info_[codes[kept - 1]].combining_class < info.combining_class)) {
      if (const auto found = compositions_.find(pair_key(*starter, codes[i]));
          found != compositions_.end()) {
        *starter = found->second;
        // The merged character's origin goes to the last kept character, which may be a mark after
        // the starter, so that offsets never run backwards.
        if (!origins.empty()) origins[kept - 1].end = origins[i].end;
        continue;
      }
    }
    if (info.combining_class == 0) starter = &codes[kept];
    if (!origins.empty()) origins[kept] = origins[i];
    codes[kept++] = codes[i];
  }
  codes.truncate(kept);
}

}  // namespace hf_trie
