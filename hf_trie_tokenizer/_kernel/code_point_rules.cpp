#include "code_point_rules.hpp"

#include <numeric>

namespace hf_trie {
namespace {

// `BARRIER` in Python: left by a stripped character that marks may not be reordered across.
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
  for (const auto& [code, value] : classes) info_.edit(code) = {0, value, false, true, false};
  for (const auto& [first, second, composed] : compositions) {
    compositions_[pair_key(first, second)] = checked(composed);
    Info& info = info_.edit(second);
    info = {0, info.combining_class, false, false, true};
  }
  for (const auto& [code, expansion] : expansions) {
    for (const uint32_t part : expansion) checked(part);
    info_.edit(code).rule = static_cast<uint32_t>(rules_.size());
    rules_.push_back({expansion, {}});
  }
  Items items;
  TracedBuffer out;
  for (const auto& [code, expansion] : expansions) {
    char bytes[4];
    const Traced alone{{bytes, static_cast<size_t>(write_char(code, bytes) - bytes)}};
    out.restart(alone);
    rewrite_cluster(alone, items, out);
    Info& info = info_.edit(code);
    rules_[info.rule].alone = out.view().bytes;
    // A character that vanishes lets the marks on its two sides meet.
    info.starts_cluster = expansion.empty() ? classes.empty()
                                            : info_[expansion[0]].combining_class == 0 &&
                                                  !info_[expansion[0]].is_second;
    info.is_settled = info.starts_cluster && out.view().bytes == alone.bytes;
  }
  for (const auto& [code, expansion] : expansions) {
    Info& info = info_.edit(code);
    const std::string& alone = rules_[info.rule].alone;
    if (code < 0x80 && info.starts_cluster && !info.is_settled && alone.size() == 1) {
      byte_map_.set(static_cast<uint8_t>(code), byte_at(alone, 0));
      info.is_settled = maps_ascii_ = true;
    }
  }
  info_.for_each_edited([&](char32_t code, const Info& info) {
    if (is_surrogate(code)) return;
    if (!info.is_settled || !info.starts_cluster || info.combining_class != 0) notable_.add(code);
  });
}

Traced CodePointRules::rewrite(const Traced& text, TracedBuffer& out) const {
  CharFilter::Search search(notable_, text.bytes);
  Cluster cluster = next_unsettled(text.bytes, 0, search);
  if (cluster.begin == text.size() && !maps_ascii_) return text;
  out.restart(text);
  Items items;
  for (size_t done = 0;; done = cluster.end, cluster = next_unsettled(text.bytes, done, search)) {
    if (cluster.begin > done) copy_settled(text.slice(done, cluster.begin), out);
    if (cluster.begin == text.size()) return out.view();
    const Char first = char_at(text.bytes, cluster.begin);
    if (const uint32_t rule = info_[first.code].rule;
        rule != 0 && cluster.begin + first.size == cluster.end) {
      out.write(rules_[rule].alone, text.origin(cluster.begin, cluster.end));
    } else {
      rewrite_cluster(text.slice(cluster.begin, cluster.end), items, out);
    }
  }
}

// The quick check of Unicode Standard Annex 15.
CodePointRules::Cluster CodePointRules::next_unsettled(std::string_view text, size_t at,
                                                       CharFilter::Search& search) const {
  size_t begin = at;
  uint8_t last_class = 0;
  for (size_t passed = at; (at = search.next(at)) < text.size(); passed = at) {
    Char next = char_at(text, at);
    const Info info = info_[next.code];
    if (at > passed) last_class = 0;
    if (info.starts_cluster) {
      begin = at;
    } else if (at > passed) {
      begin = at - char_before(text, at).size;
    }
    at += next.size;
    // Class 0 wraps around to the highest, so a starter is always in order.
    if (!info.is_settled || static_cast<uint8_t>(info.combining_class - 1) + 1 < last_class) {
      while (at < text.size() && !info_[(next = char_at(text, at)).code].starts_cluster)
        at += next.size;
      return {begin, at};
    }
    last_class = info.combining_class;
  }
  return {at, at};
}

void CodePointRules::copy_settled(const Traced& text, TracedBuffer& out) const {
  maps_ascii_ ? out.copy_mapped(text, byte_map_) : out.copy(text);
}

void CodePointRules::rewrite_cluster(const Traced& cluster, Items& items, TracedBuffer& out) const {
  auto& [codes, origins] = items;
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
  // Origins stay where they are, so offsets never run backwards.
  reorder(codes);
  if (!compositions_.empty()) compose(items);
  char* end = out.bytes.room_for(4 * codes.size());
  for (size_t i = 0; i < codes.size(); ++i) {
    if (codes[i] == kBarrier) continue;
    char* const begin = std::exchange(end, write_char(codes[i], end));
    if (out.tracing) out.origins.repeat(origins[i], static_cast<size_t>(end - begin));
  }
  const size_t start = out.bytes.size();
  out.bytes.end_at(end);
  // Taking a letter apart and joining it again would blur the origins of the marks after it.
  if (out.tracing && out.view().bytes.substr(start) == cluster.bytes) {
    out.origins.truncate(start);
    out.origins.append(cluster.origins, cluster.size());
  }
}

// Sorts each run of marks by class, in linear time.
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
    std::array<ptrdiff_t, 257> places{};
    for (const char32_t mark : run) ++places[class_of(mark) + 1u];
    std::partial_sum(places.begin(), places.end(), places.begin());
    for (const char32_t mark : run) first[places[class_of(mark)]++] = mark;
  }
}

void CodePointRules::compose(Items& items) const {
  auto& [codes, origins] = items;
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
