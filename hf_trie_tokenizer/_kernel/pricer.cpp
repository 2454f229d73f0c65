#include "pricer.hpp"

#include <algorithm>
#include <stdexcept>

#include "utf8.hpp"

namespace hf_trie {
namespace {

// Follows `text` from `at` until it leaves the trie. Returns the last node, and moves `at` past it.
node::Bits descend(const Trie& trie, std::string_view text, size_t& at) {
  const node::Bits* const nodes = trie.nodes();
  node::Bits last = nodes[byte_at(text, at++)];
  for (; at < text.size(); ++at) {
    const node::Bits child = nodes[node::base(last) ^ byte_at(text, at)];
    if (node::label(child) != byte_at(text, at)) break;
    last = child;
  }
  return last;
}

size_t match_end(const Trie& trie, std::string_view text, size_t at) {
  const node::Bits last = descend(trie, text, at);
  return at - node::overshoot(node::match(last));
}

bool is_in_word(uint8_t byte) {
  return byte >= 0x80 || static_cast<uint8_t>((byte | 32) - 'a') < 26;
}

// What the tokens cost that follow if one starts at a given place. A detour from the true
// segmentation soon meets it again, so only the places that are asked about are worked out.
class TokensLeft {
 public:
  TokensLeft(const Trie& trie, uint8_t word_cut_cost)
      : trie_(trie), word_cut_cost_(word_cut_cost) {}

  // The ids are those of the text.
  void start(std::string_view text, const Id* first, const Id* end) {
    text_ = text;
    counts_.assign(text.size() + 1, kUnknown);
    int32_t count = counts_.back() = 0;
    for (size_t at = text.size(); end != first;) {
      at -= trie_.length(*--end);
      counts_[at] = count += cost(at);
    }
  }

  int32_t from(size_t at) {
    for (; counts_[at] == kUnknown; at = match_end(trie_, text_, at)) detour_.push_back(at);
    int32_t count = counts_[at];
    for (; !detour_.empty(); detour_.pop_back()) {
      counts_[detour_.back()] = count += cost(detour_.back());
    }
    return count;
  }

 private:
  int32_t cost(size_t at) const {
    if (word_cut_cost_ == 0 || at == 0) return 1;
    return 1 +
           word_cut_cost_ * (is_in_word(byte_at(text_, at - 1)) && is_in_word(byte_at(text_, at)));
  }

  static constexpr int32_t kUnknown = -1;
  const Trie& trie_;
  uint8_t word_cut_cost_;
  std::string_view text_;
  std::vector<int32_t> counts_;
  std::vector<size_t> detour_;
};

struct Account {
  int64_t closed = 0, best = 0, open = 0;  // `open` is for the last document that it was seen in.
  size_t busy_until = 0;                   // Counted in bytes over all texts.

  void close() {
    closed += open;
    best = std::max(best, open);
    open = 0;
  }
  void credit(int32_t tokens, size_t document_start, size_t end) {
    if (busy_until <= document_start) close();
    open += tokens;
    busy_until = end;
  }
};

}  // namespace

Pricer::Pricer(std::shared_ptr<const LanedTrie> trie, const std::vector<std::string_view>& pieces,
               const std::vector<std::string_view>& candidates, uint8_t word_cut_cost)
    : trie_(std::move(trie)),
      candidates_(candidates),
      candidate_count_(candidates.size()),
      word_cut_cost_(word_cut_cost) {
  bool is_whole = pieces.size() == static_cast<size_t>(trie_->unmatched());
  for (size_t byte = 0; byte < 256; ++byte) {
    is_whole &= node::id(node::match(trie_->nodes()[byte])) < trie_->unmatched();
  }
  for (size_t id = 0; is_whole && id < pieces.size(); ++id) {
    const std::string_view piece = pieces[id];
    is_whole = piece.size() == trie_->length(static_cast<Id>(id));
    size_t reached = 0;
    const node::Bits last = piece.empty() ? 0 : descend(candidates_, piece, reached);
    const size_t next_longest =
        piece.size() < 2 ? piece.size() : match_end(*trie_, piece.substr(0, piece.size() - 1), 0);
    pieces_.push_back({reached == piece.size() ? last : 0, static_cast<uint32_t>(piece.size()),
                       static_cast<uint32_t>(next_longest)});
  }
  if (!is_whole) throw std::invalid_argument("the trie must hold the pieces, and every byte");
}

Buffer<int64_t> Pricer::price(const std::vector<std::string_view>& texts,
                              const int64_t* documents) const {
  std::vector<Account> accounts(size());
  const node::Bits* const nodes = candidates_.nodes();
  const auto no_candidate = static_cast<uint32_t>(candidates_.unmatched());
  TokensLeft tokens_left(*trie_, word_cut_cost_);
  std::vector<Id> ids;
  size_t offset = 0, document_start = 0;
  for (size_t number = 0; number < texts.size(); offset += texts[number++].size()) {
    const std::string_view text = texts[number];
    if (text.size() > INT32_MAX / (1U + word_cut_cost_))
      throw std::length_error("a text is too long to price");
    if (number > 0 && documents[number] != documents[number - 1]) document_start = offset;
    if (ids.size() < text.size()) ids.resize(text.size());
    const Id* const end = trie_->match(text, ids.data());

    tokens_left.start(text, ids.data(), end);
    size_t at = 0;
    for (const Id* id = ids.data(); id != end; ++id) {
      const Piece piece = pieces_[static_cast<size_t>(*id)];
      const size_t start = at;
      at += piece.size;
      const int32_t left_after = tokens_left.from(at);
      const int32_t loss = tokens_left.from(start + piece.next_longest) - left_after;
      accounts[static_cast<size_t>(*id)].credit(loss, document_start, offset + at);

      node::Bits last = piece.among_candidates;
      for (size_t next = at; last != 0 && next < text.size();) {
        last = nodes[node::base(last) ^ byte_at(text, next)];
        if (node::label(last) != byte_at(text, next++)) break;
        // Any overshoot makes the match larger than every id.
        if (node::match(last) >= no_candidate) continue;
        Account& account = accounts[pieces_.size() + node::match(last)];
        if (account.busy_until > offset + start) continue;
        account.credit(left_after - tokens_left.from(next), document_start, offset + next);
      }
    }
  }
  Buffer<int64_t> prices;
  int64_t* out = prices.room_for(2 * size());
  for (Account& account : accounts) {
    account.close();
    *out++ = account.closed;
    *out++ = account.best;
  }
  prices.end_at(out);
  return prices;
}

}  // namespace hf_trie
