#include "bindings/order.h"

#include <pybind11/stl.h>

#include <algorithm>

#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "codec/crc32c.h"
#include "order/families.h"
#include "order/random.h"

namespace batchmill {
namespace {

py::array permutation(uint64_t size, uint64_t seed) {
  Buffer values(size * sizeof(uint64_t));
  // Epochs derive their keys from number 0.
  Permutation(size, derive(seed, 1)).values(0, {reinterpret_cast<uint64_t*>(values.data()), size});
  return to_array<int64_t>(std::move(values));
}

py::array families(size_t size, const Int64Array& from, const Int64Array& to) {
  Buffer found(size * sizeof(int64_t));
  find_families(span_of(from), span_of(to), {reinterpret_cast<int64_t*>(found.data()), size});
  return to_array<int64_t>(std::move(found));
}

py::tuple step_at(Epoch& epoch, uint64_t number) {
  if (number >= epoch.steps()) throw std::out_of_range("the epoch has no such step");
  epoch.seek(number);
  const Step step = epoch.next();
  const std::vector<Range> rows = step.rows();
  return py::make_tuple(step.pool, row_numbers_of(rows), step.draws(count_rows(rows)));
}

py::list carried(const Epoch& epoch, uint64_t more) {
  py::list stints;
  for (const auto& [ranks, steps] : epoch.carried(more)) {
    const py::object sizes = py::tuple(py::cast(ranks.batch_sizes));
    stints.append(py::make_tuple(
        ranks.world_size, ranks.batch_sizes.size() == 1 ? py::cast(ranks.batch_sizes[0]) : sizes,
        steps));
  }
  return stints;
}

std::vector<uint64_t> numbers(const Int64Array& array) {
  return {span_of(array).begin(), span_of(array).end()};
}

void bind_samplers(py::module_& module) {
  py::class_<Sampler, SamplerPtr>(module, "Sampler").def_property_readonly("size", &Sampler::size);
  module.def("weighted", [](const py::array_t<double, py::array::c_style>& weights,
                            const Order& order, uint64_t size) {
    const Layout& layout = order.layout(0);
    const bool has_windows = order.mixing(0).window_blocks > 0;
    return weighted({weights.data(), layout.rows()},
                    has_windows ? layout.bounds : std::vector<uint64_t>{0, layout.rows()}, size);
  });
  module.def("listed", [](const Int64Array& rows, const Int64Array& bounds) {
    return listed(numbers(rows), numbers(bounds));
  });
  module.def("by_class", [](const Int64Array& rows, const Int64Array& bounds, uint64_t classes,
                            uint64_t per_class, uint64_t batches) {
    return by_class(numbers(rows), numbers(bounds), classes, per_class, batches);
  });
  module.def("mixed", &mixed);
}

void bind_layout(py::module_& module) {
  py::class_<Layout>(module, "Layout")
      .def_property_readonly("rows", &Layout::rows)
      .def_property_readonly("blocks", &Layout::blocks)
      .def_readonly("bounds", &Layout::bounds)
      .def_readonly("bytes", &Layout::bytes)
      .def_readonly("side_bytes", &Layout::side_bytes)
      .def_readonly("side_reach", &Layout::side_reach)
      .def_readonly("compressed", &Layout::compressed)
      .def_readonly("remote", &Layout::remote)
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
      .def_readwrite("spans", &OrderOptions::spans)
      .def_readwrite("scattered", &OrderOptions::scattered)
      .def_readwrite("carry_over", &OrderOptions::carry_over)
      .def_readwrite("window_bytes", &OrderOptions::window_bytes)
      .def_readwrite("window_given", &OrderOptions::window_given)
      .def_readwrite("unties", &OrderOptions::unties)
      .def_readonly("stored_bytes", &OrderOptions::stored_bytes)
      .def_readwrite("rule", &OrderOptions::rule)
      .def_readwrite("max_active", &OrderOptions::max_active)
      .def_readwrite("weights", &OrderOptions::weights)
      .def_readwrite("steps", &OrderOptions::steps);
}

// `given` is a Cursor or a Stint.
Ranks ranks_of(py::handle given, const Order& order) {
  const py::object sizes = given.attr("batch_size");
  Ranks ranks{given.attr("world_size").cast<uint64_t>(), py::isinstance<py::int_>(sizes)
                                                             ? std::vector{sizes.cast<uint64_t>()}
                                                             : sizes.cast<std::vector<uint64_t>>()};
  ranks.may_borrow = field<uint64_t>(given, "variant") == 0;
  const auto in_range = [](uint64_t value) { return value > 0 && value < (uint64_t{1} << 40); };
  if (!in_range(ranks.world_size) || ranks.world_size > (1 << 20) ||
      !std::ranges::all_of(ranks.batch_sizes, in_range) ||
      (ranks.batch_sizes.size() != 1 && ranks.batch_sizes.size() != order.pools())) {
    throw std::invalid_argument(
        "the world size must be from 1 to 2**20, and each pool needs a batch size from 1 to 2**40");
  }
  return ranks;
}

}  // namespace

Cursor cursor_of(py::handle given, const Order& order) {
  const auto number = [&](const char* name) { return given.attr(name).cast<uint64_t>(); };
  const auto stints = [&](const char* name) {
    std::vector<Stint> found;
    for (const py::handle stint : given.attr(name)) {
      found.push_back({ranks_of(stint, order), stint.attr("steps").cast<uint64_t>()});
    }
    return found;
  };
  return {.epoch = number("epoch"),
          .history = stints("history"),
          .ranks = ranks_of(given, order),
          .rank = number("rank"),
          .start = number("step") + number("skip"),
          .stride = number("workers"),
          .earlier = stints("earlier"),
          .sampler = field<SamplerPtr>(given, "sampler"),
          .goes_on = field<bool>(given, "goes_on")};
}

void bind_order(py::module_& module) {
  bind_layout(module);
  bind_options(module);
  bind_samplers(module);
  module.def("permutation", &permutation);
  module.def("families", &families);

  py::class_<Order>(module, "Order")
      .def("layout", &Order::layout, py::return_value_policy::reference_internal)
      .def("window_blocks",
           [](const Order& o, size_t pool) { return o.mixing(pool).window_blocks; })
      .def_property_readonly("options", &Order::options)
      .def_property_readonly("max_active", &Order::max_active)
      .def_property_readonly("fits", &Order::fits)
      .def_property_readonly("block_bytes", &Order::block_bytes);

  py::class_<Epoch>(module, "Epoch")
      .def(py::init([](const Order& order, py::handle cursor) {
             return Epoch(order, cursor_of(cursor, order));
           }),
           py::keep_alive<1, 2>())
      .def_property_readonly("steps", &Epoch::steps)
      .def("carried", &carried)
      .def("at", &step_at);
}

}  // namespace batchmill
