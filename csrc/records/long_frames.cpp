#include "records/long_frames.h"

#include <algorithm>
#include <list>
#include <optional>
#include <set>
#include <thread>

#include "base/fork.h"

namespace batchmill::long_frames {
namespace {

constexpr size_t kMostDecoders = 128;
constexpr uint64_t kMostDecoderBytes = uint64_t{2} << 30;
// Threads ask in order, but may overtake one another. So many blocks that one passed over are kept.
constexpr uint64_t kPassedKept = 8;
constexpr std::chrono::microseconds kPause{100};

struct Decoder {
  std::unique_ptr<DecodingStream> stream;  // Null while a thread has it.
  uint64_t next;                           // The block that it gives after those in hand.
  uint64_t in_hand;
  uint64_t bytes;
};

struct Decoders {
  uint64_t generation = process_generation();
  std::list<Decoder> all;  // The latest to be used last.
  std::list<std::pair<uint64_t, Buffer>> passed;
  std::multiset<uint64_t> waiting;
};

// With the lock. It is never destroyed, and a forked child, which lacks the threads, has its own.
Decoders& decoders() {
  static Decoders* table = nullptr;
  if (table == nullptr || table->generation != process_generation()) table = new Decoders;
  return *table;
}

using Held = std::list<Decoder>::iterator;

// The decoder that is nearest before the key, or a new one. Nothing if it is better to wait.
std::optional<Held> choose(Decoders& table, const Stream& stream, uint64_t key) {
  auto best = table.all.end();
  for (auto each = table.all.begin(); each != table.all.end(); ++each) {
    if (key < each->next && each->next - key <= std::min(each->in_hand, kPassedKept + 1)) return {};
    if (each->next <= stream.first || each->next > key) continue;
    if (best == table.all.end() || each->next > best->next) best = each;
  }
  const bool is_new = best == table.all.end();
  if (!is_new && !best->stream) return {};
  if (*table.waiting.lower_bound(is_new ? stream.first : best->next) < key) return {};
  return is_new ? table.all.insert(best, {nullptr, stream.first, 0, stream.decoder_bytes}) : best;
}

// What is dropped is moved out, to be freed without the lock.
void trim(Decoders& table, Decoders& dropped) {
  while (table.passed.size() > 2 * kPassedKept)
    dropped.passed.splice(dropped.passed.end(), table.passed, table.passed.begin());
  uint64_t bytes = 0;
  for (const Decoder& each : table.all) bytes += each.bytes;
  for (auto each = table.all.begin();
       table.all.size() > 1 && std::next(each) != table.all.end() &&
       (table.all.size() > kMostDecoders || bytes > kMostDecoderBytes);) {
    const auto oldest = each++;
    if (!oldest->stream) continue;
    bytes -= oldest->bytes;
    dropped.all.splice(dropped.all.end(), table.all, oldest);
  }
}

// While it lives, threads that want later blocks let this one go first.
class Turn {
 public:
  explicit Turn(uint64_t key) {
    const auto lock = lock_table(Table::kLongFrames);
    place_ = decoders().waiting.insert(key);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const auto lock = lock_table(Table::kLongFrames);
    decoders().waiting.erase(place_);
  }

 private:
  std::multiset<uint64_t>::iterator place_;
};

}  // namespace

Buffer read(const Stream& stream, uint64_t key, const Decode& decode,
            const std::function<void()>& heed) {
  std::optional<Held> held;
  std::unique_ptr<DecodingStream> decoder;
  uint64_t first = 0;
  for (const Turn turn(key);; std::this_thread::sleep_for(kPause)) {
    if (heed) heed();
    const auto lock = lock_table(Table::kLongFrames);
    Decoders& table = decoders();
    if (const auto found =
            std::ranges::find(table.passed, key, &std::pair<uint64_t, Buffer>::first);
        found != table.passed.end()) {
      Buffer block = std::move(found->second);
      table.passed.erase(found);
      return block;
    }
    if (held = choose(table, stream, key); !held) continue;
    decoder = std::move((*held)->stream);
    first = std::exchange((*held)->next, key + 1);
    (*held)->in_hand = key + 1 - first;
    break;
  }

  Decoders dropped;
  Buffer wanted;
  const auto give_back = [&](bool goes_on) {
    const auto lock = lock_table(Table::kLongFrames);
    Decoders& table = decoders();
    (*held)->stream = std::move(decoder);
    (*held)->in_hand = 0;
    std::list<Decoder>& to = goes_on ? table.all : dropped.all;
    to.splice(to.end(), table.all, *held);
    trim(table, dropped);
  };
  try {
    decode(decoder, first, key, [&](uint64_t own, Buffer block) {
      if (own == key) {
        wanted = std::move(block);
      } else if (key - own <= kPassedKept) {
        const auto lock = lock_table(Table::kLongFrames);
        decoders().passed.emplace_back(own, std::move(block));
      }
    });
  } catch (...) {
    give_back(false);
    throw;
  }
  give_back(key < stream.last);
  return wanted;
}

void forget(uint64_t first, uint64_t last) {
  Decoders dropped;
  const auto lock = lock_table(Table::kLongFrames);
  const auto drop = [&](auto& from, auto& to, const auto& key_of) {
    for (auto each = from.begin(); each != from.end();) {
      const auto own = each++;
      if (key_of(*own) >= first && key_of(*own) <= last) to.splice(to.end(), from, own);
    }
  };
  drop(decoders().all, dropped.all, [](const Decoder& each) { return each.next - 1; });
  drop(decoders().passed, dropped.passed, [](const auto& each) { return each.first; });
}

}  // namespace batchmill::long_frames
