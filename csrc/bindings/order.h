#pragma once

#include <pybind11/pybind11.h>

#include "order/epoch.h"

namespace batchmill {

// From Python's Cursor. Its history comes from a stored state, so this throws std::invalid_argument
// for what does not fit the order.
Cursor cursor_of(pybind11::handle given, const Order& order);

}  // namespace batchmill
