#include "batch.hpp"

#include "joiner.hpp"
#include "parallel.hpp"

namespace hf_trie {
namespace {

constexpr size_t kPartsPerTask = 2;
constexpr size_t kPartsPerThread = 4;  // Less work than this does not pay for a thread.
// How many tokens before an unsafe cut the text after it could change: those of an unfinished
// added token that normalization expands, and then of the longest piece.
constexpr size_t kUnsettledTokens = 16 * node::kMaxKeyBytes;

struct Place {
  size_t text, unit;
};

// The texts from one place up to another. The first and the last may be shared with other tasks.
struct Task {
  Place begin, end;
  size_t count = 0;
};

// About how many units will be read.
size_t cost(const Text& text, const BatchOptions& options) {
  return text.size / 8 > options.limit ? 8 * options.limit : text.size;
}

size_t useful_threads(const std::vector<Text>& texts, const BatchOptions& options) {
  size_t total = 0;
  for (const Text& text : texts) total += cost(text, options);
  return std::min(options.threads, total / kPartsPerThread / options.part_size);
}

// Room for the ids that is seldom outgrown: moving them costs time, and unused pages seldom do.
Tokens room_for_ids(const std::vector<Text>& texts, const BatchOptions& options) {
  constexpr size_t kMost = size_t{1} << 24;
  size_t total = 0;
  for (const Text& text : texts) total += std::min(text.size, options.limit);
  Tokens tokens;
  try {
    if (!options.count_only) tokens.ids.room_for(std::min(total, kMost));
  } catch (const std::bad_alloc&) {
    // Under a cap on address space, the ids themselves may still fit.
  }
  return tokens;
}

// Some safe cut from `from` on, or else `to`. Text that has none nearby seldom has one further on,
// so there it is only sampled.
size_t find_cut(const Encoder& encoder, const Text& text, size_t from, size_t to, Scratch& scratch,
                bool between_tokens = false) {
  for (size_t window = 1024; from < to; from += 1024, window = 32) {
    const size_t end = std::min(from + window, to),
                 cut = encoder.next_cut(text, from, end, scratch, between_tokens);
    if (cut < end) return cut;
    scratch.watch.passed(1024);
  }
  return to;
}

std::vector<Task> plan_tasks(const Encoder& encoder, const std::vector<Text>& texts,
                             const BatchOptions& options, size_t threads) {
  std::vector<Task> tasks;
  Place begin{0, 0};
  if (threads > 1) {
    const size_t share = kPartsPerTask * options.part_size;
    Scratch scratch;
    scratch.watch.poll = options.poll;
    size_t load = 0;
    for (size_t i = 0; i < texts.size(); ++i) {
      size_t unit = 0;
      while (options.limit == SIZE_MAX && load < share &&
             texts[i].size - unit > share - load + options.part_size) {
        const size_t cut = find_cut(encoder, texts[i], unit + share - load, texts[i].size, scratch);
        if (cut == texts[i].size) break;
        tasks.push_back({std::exchange(begin, {i, cut}), {i, cut}});
        unit = cut;
        load = 0;
      }
      load += cost(texts[i], options) - unit;
      if (load < share || i + 1 == texts.size()) continue;
      tasks.push_back({std::exchange(begin, {i + 1, 0}), {i + 1, 0}});
      load = 0;
    }
  }
  tasks.push_back({begin, {texts.size(), 0}});
  return tasks;
}

class BatchRun {
 public:
  BatchRun(const Encoder& encoder, const std::vector<Text>& texts, const BatchOptions& options)
      : encoder_(encoder), texts_(texts), options_(options) {}

  Batch run() {
    const size_t threads = useful_threads(texts_, options_);
    std::vector<Task> tasks = plan_tasks(encoder_, texts_, options_, threads);
    bounds_.repeat(0, texts_.size() + 1);
    Tokens all = room_for_ids(texts_, options_);
    if (tasks.size() == 1) {
      Watch watch{options_.poll};
      run_task(tasks[0], watch, all);
      return {std::move(all), std::move(bounds_)};
    }
    Joiner joiner(tasks.size(), std::move(all));
    run_parallel(tasks.size(), threads, options_.poll, [&](size_t i, Watch& watch) {
      Tokens tokens;
      run_task(tasks[i], watch, tokens);
      if (!options_.count_only) joiner.add(i, std::move(tokens));
    });
    count_bounds_from_the_start(tasks);
    return {joiner.finish(), std::move(bounds_)};
  }

 private:
  // Sets the bounds of the texts that end in this task, counted from the task's first token.
  void run_task(Task& task, Watch& watch, Tokens& tokens) {
    Scratch scratch;
    std::swap(scratch.watch, watch);
    size_t ended = task.begin.text, before = 0;
    const auto end_text = [&] { bounds_[++ended] = static_cast<int64_t>(task.count); };
    const std::function<void()> end_queued_text = [&] {
      keep(before, options_.limit, task, tokens);
      before = tokens.ids.size();
      end_text();
    };
    const auto flush = [&] {
      before = tokens.ids.size();
      encoder_.matcher.flush(scratch.queue, scratch.watch, tokens, end_queued_text);
    };
    for (Place at = task.begin; at.text < task.end.text; at = {at.text + 1, 0}) {
      const Text& text = texts_[at.text];
      if (is_one_part(text.size - at.unit, options_.limit)) {
        enqueue(text, at.unit, text.size, scratch);
        scratch.queue.items.push_back({Queue::Kind::kEndOfText});
        if (scratch.queue.size() >= options_.part_size) flush();
      } else {
        flush();
        encode_stretch(text, at.unit, text.size, scratch, task, tokens);
        end_text();
      }
    }
    flush();
    if (task.end.unit != 0) {
      const size_t begin = task.begin.text == task.end.text ? task.begin.unit : 0;
      encode_stretch(texts_[task.end.text], begin, task.end.unit, scratch, task, tokens);
    }
    std::swap(scratch.watch, watch);
  }

  void encode_stretch(const Text& text, size_t begin, size_t end, Scratch& scratch, Task& task,
                      Tokens& tokens) {
    for (size_t wanted = options_.limit; begin < end && wanted > 0;) {
      const size_t before = tokens.ids.size();
      begin = encode_part(text, begin, end, wanted, scratch, tokens);
      wanted -= keep(before, wanted, task, tokens);
    }
  }

  // Counts at most `wanted` of the tokens after the first `before`, and drops the others.
  size_t keep(size_t before, size_t wanted, Task& task, Tokens& tokens) const {
    const size_t made = std::min(wanted, tokens.ids.size() - before);
    const size_t kept = options_.count_only ? 0 : before + made;
    tokens.ids.truncate(kept);
    tokens.spans.truncate(kept);
    task.count += made;
    return made;
  }

  size_t part_size(size_t wanted) const {
    return wanted < options_.part_size / 4 ? 4 * wanted + 16 : options_.part_size;
  }

  bool is_one_part(size_t units, size_t wanted) const { return units <= part_size(wanted) * 5 / 4; }

  void enqueue(const Text& text, size_t begin, size_t end, Scratch& scratch) const {
    const Encoder::Part part{begin, end, options_.starts_text && begin == 0,
                             options_.ends_text && end == text.size};
    encoder_.enqueue(text, part, options_.recognize, options_.offsets, scratch);
  }

  // Encodes up to a safe cut, or else far enough to settle the `wanted` ids. Returns where it
  // stopped.
  size_t encode_part(const Text& text, size_t begin, size_t end, size_t wanted, Scratch& scratch,
                     Tokens& tokens) const {
    const auto encode_to = [&](size_t cut) {
      enqueue(text, begin, cut, scratch);
      encoder_.matcher.flush(scratch.queue, scratch.watch, tokens, {});
      return cut;
    };
    if (is_one_part(end - begin, wanted)) return encode_to(end);
    const size_t size = part_size(wanted);
    const size_t horizon =
        wanted < end - begin ? std::min(end, begin + size + options_.part_size / 8) : end;
    const size_t cut = find_cut(encoder_, text, begin + size, horizon, scratch);
    if (cut < horizon || cut == end) return encode_to(cut);
    for (size_t before = tokens.ids.size(), reach = wanted + 2 * kUnsettledTokens;; reach *= 2) {
      const size_t stop = encode_to(find_cut(encoder_, text, begin + reach, end, scratch, true));
      if (stop == end || tokens.ids.size() - before >= wanted + kUnsettledTokens) return stop;
      tokens.ids.truncate(before);
      tokens.spans.truncate(before);
    }
  }

  void count_bounds_from_the_start(const std::vector<Task>& tasks) {
    size_t start = 0;
    for (const Task& task : tasks) {
      for (size_t text = task.begin.text; text < task.end.text; ++text) {
        bounds_.data()[text + 1] += static_cast<int64_t>(start);
      }
      start += task.count;
    }
  }

  const Encoder& encoder_;
  const std::vector<Text>& texts_;
  const BatchOptions& options_;
  Buffer<int64_t> bounds_;
};

}  // namespace

Batch encode_batch(const Encoder& encoder, const std::vector<Text>& texts,
                   const BatchOptions& options) {
  if (options.part_size == 0) throw std::invalid_argument("parts cannot be empty");
  return BatchRun(encoder, texts, options).run();
}

}  // namespace hf_trie
