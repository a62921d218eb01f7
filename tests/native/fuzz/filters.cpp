// HDF5's filter pipelines.
//
// Input: the decoded size (2 bytes), the mask of skipped filters (1), the number of filters (1),
// each filter's id (2) and seven options (4 each), the chunk.

#include "codec/filters.h"

#include <sys/mman.h>

#include "fuzz/target.h"

namespace batchmill::fuzz {
namespace {

constexpr size_t kLargest = 1 << 16;

// The codecs come compiled without sanitizers. Only a page that faults shows their overruns.
class Fence {
 public:
  Fence() {
    void* const area = mmap(nullptr, 2 * kLargest, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(mprotect(area, kLargest, PROT_READ | PROT_WRITE) == 0, "there is memory");
    end_ = static_cast<uint8_t*>(area) + kLargest;
  }
  std::span<uint8_t> last(size_t size) const { return {end_ - size, size}; }

 private:
  uint8_t* end_;
};

}  // namespace

void try_input(Input input) {
  const size_t size = std::max<size_t>(input.number(2), 1);
  const auto skipped = static_cast<uint32_t>(input.number());
  std::vector<Filter> filters(input.number() % 5);
  for (Filter& filter : filters) {
    const uint64_t id = input.number(2);
    filter.id = id == 0 ? FilterId::kZipDeflate : static_cast<FilterId>(id);
    for (int i = 0; i < 7; ++i) filter.options.push_back(input.number(4));
  }
  const Bytes chunk = input.take(kLargest);

  std::vector<uint8_t> out(size, 0x55);
  const bool decoded = accepts([&] { undo_filters(filters, skipped, chunk, out); });

  static const Fence kAfterChunk;
  static const Fence kAfterOutput;
  const auto fenced = kAfterChunk.last(chunk.size());
  const auto again = kAfterOutput.last(size);
  std::ranges::copy(chunk, fenced.begin());
  std::ranges::fill(again, 0xaa);
  require(accepts([&] { undo_filters(filters, skipped, fenced, again); }) == decoded,
          "a chunk is always accepted, or never");
  if (!decoded) return;
  require(same(out, again), "every byte of the output comes from the chunk");
  require(size <= largest_decoded_size(filters, skipped, chunk.size()), "the limit on size holds");
}

}  // namespace batchmill::fuzz
