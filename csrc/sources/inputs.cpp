#include "sources/inputs.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "base/clock.h"
#include "sources/recent_blocks.h"
#include "storage/bus_guard.h"

namespace batchmill {
namespace {

constexpr uint64_t kLongestRead = 1 << 20;
// Rows that are scattered over large blocks could otherwise need more than there is memory.
constexpr uint64_t kMostStoredAtOnce = uint64_t{256} << 20;

}  // namespace

void Inputs::release() {
  held_ = {};
  buffers_.clear();
  buffer_bytes_ = 0;
  last_read_ = {};
  const auto files = std::exchange(files_, {});
  const int64_t now = files.empty() ? 0 : now_ns();
  for (const auto& [file, mapping] : files) mapping->prefetch_for_intact();
  for (const auto& [file, mapping] : files) file->check(mapping, files.size(), now);
  check_fetched();
}

void Inputs::check_fetched() const {
  if (std::ranges::any_of(fetched_, &Fetches::lost) || std::ranges::any_of(own_, &Fetches::lost)) {
    throw CacheCut();
  }
}

void Inputs::forget_fetched() {
  check_fetched();
  own_.clear();
}

void Inputs::in_pieces(size_t count, const std::function<void(size_t, Inputs&)>& fill) {
  std::mutex mutex;
  std::atomic<size_t> first_failed = count;
  std::exception_ptr error;
  const auto run_piece = [&](size_t piece) {
    if (piece > first_failed) return;
    Inputs own;
    std::exception_ptr thrown;
    try {
      own.heed = heed;
      own.prepared = prepared;
      own.decoded_ = decoded_;
      own.fetched_ = fetched_;
      for (const Fetches& fetches : own_) own.use(fetches);
      if (heed) heed();
      own.run([&] { fill(piece, own); });
    } catch (const std::exception&) {
      thrown = std::current_exception();
    }
    const std::scoped_lock lock(mutex);
    counts_ += own.counts_;
    if (thrown && piece < first_failed) {
      first_failed = piece;
      error = thrown;
    }
  };
  if (spread && count > 1) {
    spread(count, run_piece);
  } else {
    for (size_t piece = 0; piece < count; ++piece) run_piece(piece);
  }
  if (error) std::rethrow_exception(error);
}

Bytes Inputs::load(Extent extent) {
  static constexpr std::array<uint8_t, kSlack> kNothing{};
  const File& file = *extent.file;
  if (const auto found = fetched(extent)) return *found;
  if (hold_mapping(file, last_read_.file != &file)) return bytes(extent);
  if (extent.size == 0) return {kNothing.data(), 0};
  const bool is_held = last_read_.file == &file &&
                       inside(extent.offset - last_read_.offset, extent.size, last_read_.size);
  return is_held ? last_bytes_.subspan(extent.offset - last_read_.offset, extent.size)
                 : read(extent);
}

// Reads that follow one another grow, as the system's read-ahead does.
Bytes Inputs::read(Extent extent) {
  const File& file = *extent.file;
  Extent wanted = extent;
  if (last_read_.file == &file && extent.offset - last_read_.offset <= last_read_.size) {
    const uint64_t grown =
        std::min({4 * last_read_.size, kLongestRead, file.size() - extent.offset});
    wanted.size = std::max(wanted.size, grown);
  }
  const auto buffer = std::make_shared<Buffer>(wanted.size);
  if (file.remote()) {
    const Fetches one({wanted});
    wait_for(one);
    std::ranges::copy(one.find(wanted).value(), buffer->data());
    if (one.lost()) throw CacheCut();
  } else {
    file.read(wanted.offset, {buffer->data(), wanted.size});
  }
  last_bytes_ = hold(buffer);
  last_read_ = wanted;
  return last_bytes_.first(extent.size);
}

std::optional<Bytes> Inputs::fetched(Extent extent) const {
  for (const Fetches* fetches : fetched_) {
    if (const auto found = fetches->find(extent)) return found;
  }
  for (const Fetches& fetches : own_) {
    if (const auto found = fetches.find(extent)) return found;
  }
  return std::nullopt;
}

uint64_t Inputs::fetch(const Needs& needs) {
  std::vector<Extent> extents = needs.extents();
  uint64_t decoded_bytes = 0;
  for (const Needs::Wanted& wanted : needs.blocks()) {
    if (has(wanted.block)) continue;
    wanted.block.add_stored(extents);
    decoded_bytes += wanted.block.size();
    if (decoded_bytes > kMostStoredAtOnce) break;
  }
  std::erase_if(extents, [&](Extent extent) { return fetched(extent).has_value(); });
  Fetches fetches(std::move(extents));
  wait_for(fetches);
  return own_.emplace_back(std::move(fetches)).bytes();
}

void Inputs::wait_for(const Fetches& fetches) {
  for (const FetchPtr& fetch : fetches.all()) fetch->start();
  for (const FetchPtr& fetch : fetches.all()) {
    fetch->wait(heed);
    counts_.fetched += fetch->take_counts();
  }
}

bool Inputs::hold_mapping(const File& file, bool briefly) {
  SharedMapping mapping = file.try_map(briefly);
  if (!mapping) return false;
  if (files_.empty()) bus_guard::install_if_due();
  held_[file.key()] = files_.emplace_back(&file, std::move(mapping)).second->bytes();
  return true;
}

bool Inputs::has(Block block) const {
  return ready(block) != nullptr || held_.find(block.key()) != nullptr ||
         recent_blocks::find(block.key());
}

Bytes Inputs::hold_block(Block block) {
  auto decoded = recent_blocks::find(block.key());
  if (!decoded) {
    if (heed) heed();
    // The file is checked before other readers can find the block.
    const int64_t start = now_ns();
    Inputs own(heed);
    own.fetched_ = fetched_;
    for (const Fetches& fetches : own_) own.use(fetches);
    own.run([&] { decoded = std::make_shared<Buffer>(block.store->decode(block.index, own)); });
    counts_ += {1, decoded->size(), now_ns() - start, own.counts_.fetched};
    recent_blocks::remember(block.key(), decoded);
  }
  return held_[block.key()] = hold(std::move(decoded));
}

Bytes Inputs::hold(std::shared_ptr<const Buffer> buffer) {
  buffer_bytes_ += buffer->size();
  return buffers_.emplace_back(std::move(buffer))->bytes();
}

}  // namespace batchmill
