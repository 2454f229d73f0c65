#include "normalizer.hpp"

namespace hf_trie {
namespace {

Traced collapse(Traced text, bool starts_text, bool ends_text, TracedBuffer& out) {
  if (starts_text)
    text = text.slice(std::min(text.bytes.find_first_not_of(' '), text.size()), text.size());
  if (ends_text) text = text.slice(0, text.bytes.find_last_not_of(' ') + 1);
  out.restart(text);
  char* const bytes = out.bytes.room_for(text.size());
  Span* const origins = out.origins.room_for(out.tracing ? text.size() : 0);
  size_t size = 0;
  bool after_space = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_space = text.bytes[i] == ' ';
    bytes[size] = text.bytes[i];
    if (text.origins) origins[size] = text.origins[i];
    size += !(is_space & after_space);
    after_space = is_space;
  }
  out.bytes.end_at(bytes + size);
  return out.view();
}

}  // namespace

Traced Normalizer::normalize(Traced text, bool starts_text, bool ends_text,
                             Scratch& scratch) const {
  for (size_t i = 0; i < rewriters.size(); ++i) text = rewriters[i]->rewrite(text, scratch.at(i));
  return collapse_spaces ? collapse(text, starts_text, ends_text, scratch.back()) : text;
}

}  // namespace hf_trie
