// Divides a batch into tasks for threads, and each task into parts that fit in the CPU cache.
#include "batch.hpp"

#include "joiner.hpp"
#include "parallel.hpp"

namespace hf_trie {
namespace {

constexpr size_t kPartsPerTask = 2;
// A thread is worth starting only for this many parts.
constexpr size_t kPartsPerThread = 4;
// Text after an unsafe cut can change at most this many tokens before the cut. The bound covers an
// unfinished added token that normalization expands, and the longest piece before it.
constexpr size_t kProvisionalTokens = 16 * node::kMaxKeyBytes;

// A position in a batch is the index of a text, and an offset in the code units of that text.
struct Position {
  size_t text, unit;
};

// A task encodes the batch from `begin` to `end`, and counts its tokens in `count`. Its first and
// last texts may be shared with the neighbouring tasks.
struct Task {
  Position begin, end;
  size_t count = 0;
};

// Estimates how many code units of the text will be read, at eight for each id under a limit.
size_t cost(const Text& text, const BatchOptions& options) {
  return text.size / 8 > options.limit ? 8 * options.limit : text.size;
}

size_t useful_threads(const std::vector<Text>& texts, const BatchOptions& options) {
  size_t total = 0;
  for (const Text& text : texts) total += cost(text, options);
  return std::min(options.threads, total / kPartsPerThread / options.part_size);
}

// Returns an empty result that reserves one id for each code unit, up to a cap. Growing the buffer
// later would cost time, whereas pages that are never touched seldom cost anything.
Tokens reserve_ids(const std::vector<Text>& texts, const BatchOptions& options) {
  constexpr size_t kMaxReservedIds = size_t{1} << 24;
  size_t total = 0;
  for (const Text& text : texts) total += std::min(text.size, options.limit);
  Tokens tokens;
  try {
    if (!options.count_only) tokens.ids.room_for(std::min(total, kMaxReservedIds));
  } catch (const std::bad_alloc&) {
    // The reservation is optional: under a limit on address space, the actual ids may still fit.
  }
  return tokens;
}

// Returns a safe cut in [from, to), not always the first, or `to` if it finds none. Text that has
// no safe cut in its first 1024 code units seldom has one later, so the rest is only sampled.
size_t find_cut(const Encoder& encoder, const Text& text, size_t from, size_t to, Scratch& scratch,
                bool between_tokens = false) {
  for (size_t window = 1024; from < to; from += 1024, window = 32) {
    const size_t end = std::min(from + window, to),
                 cut = encoder.next_cut(text, from, end, scratch, between_tokens);
    if (cut < end) return cut;
    scratch.poller.count_work(1024);
  }
  return to;
}

// Divides the batch into consecutive tasks of about equal size. A long text is divided at safe
// cuts, unless a limit applies. One thread gets a single task.
std::vector<Task> plan_tasks(const Encoder& encoder, const std::vector<Text>& texts,
                             const BatchOptions& options, size_t threads) {
  std::vector<Task> tasks;
  Position begin{0, 0};
  if (threads > 1) {
    const size_t task_size = kPartsPerTask * options.part_size;
    Scratch scratch;
    scratch.poller.poll = options.poll;
    size_t load = 0;
    for (size_t i = 0; i < texts.size(); ++i) {
      size_t unit = 0;
      while (options.limit == SIZE_MAX && load < task_size &&
             texts[i].size - unit > task_size - load + options.part_size) {
        const size_t cut =
            find_cut(encoder, texts[i], unit + task_size - load, texts[i].size, scratch);
        if (cut == texts[i].size) break;
        tasks.push_back({std::exchange(begin, {i, cut}), {i, cut}});
        unit = cut;
        load = 0;
      }
      load += cost(texts[i], options) - unit;
      if (load < task_size || i + 1 == texts.size()) continue;
      tasks.push_back({std::exchange(begin, {i + 1, 0}), {i + 1, 0}});
      load = 0;
    }
  }
  tasks.push_back({begin, {texts.size(), 0}});
  return tasks;
}

// Holds the state of one call of `encode_batch`.
class BatchRun {
 public:
  BatchRun(const Encoder& encoder, const std::vector<Text>& texts, const BatchOptions& options)
      : encoder_(encoder), texts_(texts), options_(options) {}

  Batch run() {
    const size_t threads = useful_threads(texts_, options_);
    std::vector<Task> tasks = plan_tasks(encoder_, texts_, options_, threads);
    bounds_.repeat(0, texts_.size() + 1);
    Tokens all = reserve_ids(texts_, options_);
    if (tasks.size() == 1) {
      Poller poller{options_.poll};
      run_task(tasks[0], poller, all);
      return {std::move(all), std::move(bounds_)};
    }
    Joiner joiner(tasks.size(), std::move(all));
    run_parallel(tasks.size(), threads, options_.poll, [&](size_t i, Poller& poller) {
      Tokens tokens;
      run_task(tasks[i], poller, tokens);
      if (!options_.count_only) joiner.add(i, std::move(tokens));
    });
    make_bounds_absolute(tasks);
    return {joiner.finish(), std::move(bounds_)};
  }

 private:
  // Appends the tokens of a task to `tokens`, and sets the bounds of the texts that end in the
  // task. Those bounds count from the task's first token until `make_bounds_absolute` runs.
  void run_task(Task& task, Poller& poller, Tokens& tokens) {
    Scratch scratch;
    std::swap(scratch.poller, poller);
    size_t ended = task.begin.text, before = 0;
    const auto end_text = [&] { bounds_[++ended] = static_cast<int64_t>(task.count); };
    const std::function<void()> end_queued_text = [&] {
      keep_tokens(before, options_.limit, task, tokens);
      before = tokens.ids.size();
      end_text();
    };
    const auto flush = [&] {
      before = tokens.ids.size();
      encoder_.matcher.flush(scratch.queue, scratch.poller, tokens, end_queued_text);
    };
    for (Position at = task.begin; at.text < task.end.text; at = {at.text + 1, 0}) {
      const Text& text = texts_[at.text];
      // Short texts wait in the queue and are matched together. A long text is matched on its own.
      if (is_one_part(text.size - at.unit, options_.limit)) {
        enqueue(text, at.unit, text.size, scratch);
        scratch.queue.items.push_back({Queue::Kind::kEndOfText});
        if (scratch.queue.size() >= options_.part_size) flush();
      } else {
        flush();
        encode_range(text, at.unit, text.size, scratch, task, tokens);
        end_text();
      }
    }
    flush();
    if (task.end.unit != 0) {
      const size_t begin = task.begin.text == task.end.text ? task.begin.unit : 0;
      encode_range(texts_[task.end.text], begin, task.end.unit, scratch, task, tokens);
    }
    std::swap(scratch.poller, poller);
  }

  // Encodes the code units [begin, end) of a text, part by part, until the limit is reached.
  void encode_range(const Text& text, size_t begin, size_t end, Scratch& scratch, Task& task,
                    Tokens& tokens) {
    for (size_t wanted = options_.limit; begin < end && wanted > 0;) {
      const size_t before = tokens.ids.size();
      begin = encode_part(text, begin, end, wanted, scratch, tokens);
      wanted -= keep_tokens(before, wanted, task, tokens);
    }
  }

  // Takes the tokens after the first `before`, keeps at most `wanted` of them, adds their number to
  // the task's count, and returns that number. With `count_only`, they are counted and then all
  // dropped.
  size_t keep_tokens(size_t before, size_t wanted, Task& task, Tokens& tokens) const {
    const size_t made = std::min(wanted, tokens.ids.size() - before);
    const size_t kept = options_.count_only ? 0 : before + made;
    tokens.ids.truncate(kept);
    tokens.spans.truncate(kept);
    task.count += made;
    return made;
  }

  // Returns the size of the next part, which is smaller if only a few more ids are wanted.
  size_t part_size(size_t wanted) const {
    return wanted < options_.part_size / 4 ? 4 * wanted + 16 : options_.part_size;
  }

  // A text that is only slightly longer than a part is not worth a search for a cut.
  bool is_one_part(size_t units, size_t wanted) const { return units <= part_size(wanted) * 5 / 4; }

  void enqueue(const Text& text, size_t begin, size_t end, Scratch& scratch) const {
    const Encoder::Part part{begin, end, options_.starts_text && begin == 0,
                             options_.ends_text && end == text.size};
    encoder_.enqueue(text, part, options_.recognize, options_.offsets, scratch);
  }

  // Encodes one part that starts at `begin`, and returns the offset at which it ends. The part ends
  // at a safe cut or at `end` if it can. Otherwise it is long enough that its first `wanted` ids
  // are final, and the caller must drop the others.
  size_t encode_part(const Text& text, size_t begin, size_t end, size_t wanted, Scratch& scratch,
                     Tokens& tokens) const {
    const auto encode_to = [&](size_t cut) {
      enqueue(text, begin, cut, scratch);
      encoder_.matcher.flush(scratch.queue, scratch.poller, tokens, {});
      return cut;
    };
    if (is_one_part(end - begin, wanted)) return encode_to(end);
    const size_t size = part_size(wanted);
    const size_t horizon =
        wanted < end - begin ? std::min(end, begin + size + options_.part_size / 8) : end;
    const size_t cut = find_cut(encoder_, text, begin + size, horizon, scratch);
    if (cut < horizon || cut == end) return encode_to(cut);
    // There is no safe cut nearby. Encode a prefix that doubles in length, until the wanted ids are
    // followed by all those that later text could change.
    for (size_t before = tokens.ids.size(), reach = wanted + 2 * kProvisionalTokens;; reach *= 2) {
      const size_t stop = encode_to(find_cut(encoder_, text, begin + reach, end, scratch, true));
      if (stop == end || tokens.ids.size() - before >= wanted + kProvisionalTokens) return stop;
      tokens.ids.truncate(before);
      tokens.spans.truncate(before);
    }
  }

  // Adds to each bound the number of tokens in all earlier tasks.
  void make_bounds_absolute(const std::vector<Task>& tasks) {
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
