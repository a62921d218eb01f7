#include "bindings/order.h"

#include <pybind11/stl.h>

#include <algorithm>

#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "codec/crc32c.h"
#include "order/random.h"

namespace batchmill {
namespace {

py::array permutation(uint64_t size, uint64_t seed) {
  Buffer values(size * sizeof(uint64_t));
  // Epochs derive their keys from number 0.
  Permutation(size, derive(seed, 1)).values(0, {reinterpret_cast<uint64_t*>(values.data()), size});
  return to_array<int64_t>(std::move(values));
}

py::tuple step_at(Epoch& epoch, uint64_t number) {
  if (number >= epoch.steps()) throw std::out_of_range("the epoch has no such step");
  epoch.seek(number);
  const Step step = epoch.next();
  Buffer rows;
  for (const Range range : step.rows()) {
    for (uint64_t row = range.first; row < range.end(); ++row) rows.push(row);
  }
  return py::make_tuple(step.pool, to_array<int64_t>(std::move(rows)));
}

void bind_layout(py::module_& module) {
  py::class_<Layout>(module, "Layout")
      .def_static("chunked", &Layout::chunked)
      .def_static("plain", &Layout::plain)
      .def("append", &Layout::append)
      .def_property_readonly("rows", &Layout::rows)
      .def_property_readonly("blocks", &Layout::blocks)
      .def_readonly("bounds", &Layout::bounds)
      .def_readonly("bytes", &Layout::bytes)
      .def_readonly("side_bytes", &Layout::side_bytes)
      .def_readonly("side_reach", &Layout::side_reach)
      .def_readonly("compressed", &Layout::compressed)
      .def_property_readonly("checksum", [](const Layout& layout) {
        return crc32c({reinterpret_cast<const uint8_t*>(layout.bounds.data()),
                       layout.bounds.size() * sizeof(uint64_t)});
      });
}

void bind_options(py::module_& module) {
  py::enum_<Rule>(module, "Rule")
      .value("interleave", Rule::kInterleave)
      .value("proportional", Rule::kProportional)
      .value("longest", Rule::kLongest)
      .value("weighted", Rule::kWeighted);

  py::class_<OrderOptions>(module, "OrderOptions")
      .def(py::init<>())
      .def_readwrite("shuffle", &OrderOptions::shuffle)
      .def_readwrite("seed", &OrderOptions::seed)
      .def_readwrite("drop_last", &OrderOptions::drop_last)
      .def_readwrite("even", &OrderOptions::even)
      .def_readwrite("window_bytes", &OrderOptions::window_bytes)
      .def_readwrite("window_given", &OrderOptions::window_given)
      .def_readwrite("stored_bytes", &OrderOptions::stored_bytes)
      .def_readwrite("rule", &OrderOptions::rule)
      .def_readwrite("max_active", &OrderOptions::max_active)
      .def_readwrite("weights", &OrderOptions::weights)
      .def_readwrite("steps", &OrderOptions::steps);
}

}  // namespace

Ranks checked_ranks(const Order& order, uint64_t world_size, std::vector<uint64_t> batch_sizes) {
  const auto in_range = [](uint64_t value) { return value > 0 && value < (uint64_t{1} << 40); };
  if (!in_range(world_size) || world_size > (1 << 20) ||
      !std::all_of(batch_sizes.begin(), batch_sizes.end(), in_range) ||
      (batch_sizes.size() != 1 && batch_sizes.size() != order.pools())) {
    throw std::invalid_argument(
        "the world size must be from 1 to 2**20, and each pool needs a batch size from 1 to 2**40");
  }
  return {world_size, std::move(batch_sizes)};
}

std::vector<Stint> checked_history(const Order& order, const std::vector<GivenStint>& given) {
  std::vector<Stint> history;
  history.reserve(given.size());
  for (const auto& [world_size, batch_sizes, steps] : given) {
    history.push_back({checked_ranks(order, world_size, batch_sizes), steps});
  }
  return history;
}

void bind_order(py::module_& module) {
  bind_layout(module);
  bind_options(module);
  module.def("permutation", &permutation);

  py::class_<Order>(module, "Order")
      .def(py::init<std::vector<Layout>, OrderOptions>())
      .def("layout", &Order::layout, py::return_value_policy::reference_internal)
      .def("window_blocks",
           [](const Order& o, size_t pool) { return o.mixing(pool).window_blocks; })
      .def_property_readonly("options", &Order::options)
      .def_property_readonly("max_active", &Order::max_active)
      .def_property_readonly("fits", &Order::fits)
      .def_property_readonly("block_bytes", &Order::block_bytes);

  py::class_<Epoch>(module, "Epoch")
      .def(py::init([](const Order& order, uint64_t number, const std::vector<GivenStint>& history,
                       uint64_t world_size, std::vector<uint64_t> batch_sizes, uint64_t rank) {
             return Epoch(order, number, checked_history(order, history),
                          checked_ranks(order, world_size, std::move(batch_sizes)), rank);
           }),
           py::keep_alive<1, 2>())
      .def_property_readonly("steps", &Epoch::steps)
      .def_property_readonly("work", &Epoch::work)
      .def("at", &step_at);
}

}  // namespace batchmill
