#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "order/order.h"
#include "sources/source.h"

namespace batchmill {

// What the readers of one loader share: its pools, their order, and the blocks that stay decoded
// from one epoch to the next. Safe to share between threads.
class Feed {
 public:
  // Works out `options.stored_bytes` itself.
  Feed(std::vector<SourcePtr> pools, const OrderOptions& options);

  const Source& pool(size_t number) const { return *pools_[number]; }
  const Order& order() const { return order_; }
  Source::Traits traits() const { return traits_; }

  // A block that stays decoded, or null.
  std::shared_ptr<const Buffer> kept(uint64_t key) const;

  // Keeps a decoded block if all of them fit the window. Otherwise a quarter of the window is for
  // side blocks, which would be decoded again for each window that has some of their rows.
  void offer(const Needs::Wanted& wanted, const std::shared_ptr<const Buffer>& decoded);

 private:
  std::vector<SourcePtr> pools_;
  Order order_;
  Source::Traits traits_;
  mutable std::mutex mutex_;
  std::unordered_map<uint64_t, std::shared_ptr<const Buffer>> kept_;
  uint64_t kept_bytes_ = 0;
};

}  // namespace batchmill
