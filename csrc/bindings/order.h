#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "order/epoch.h"

namespace batchmill {

// World size, batch sizes, and steps taken.
using GivenStint = std::tuple<uint64_t, std::vector<uint64_t>, uint64_t>;

// These throw std::invalid_argument for what does not fit the order; a stint comes from a file.
Ranks checked_ranks(const Order& order, uint64_t world_size, std::vector<uint64_t> batch_sizes);
std::vector<Stint> checked_history(const Order& order, const std::vector<GivenStint>& given);

}  // namespace batchmill
