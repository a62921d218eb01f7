#pragma once

#include <cstddef>
#include <cstdint>

// Turns a SIGBUS inside a watched range into zeros and a flag. Any thread may call these.
namespace batchmill::bus_guard {

inline constexpr size_t kMostWatches = size_t{1} << 16;

// Installs the handler, or takes the signal back: DataLoader workers and crash reporters replace
// it. Faults outside watched ranges go to the handler that was there.
void install();

// The same, unless that was done in the last few milliseconds: it takes a system call.
void install_if_due();

// Gives a number for `faulted` and `unwatch`, or kMostWatches if none is free.
size_t watch(uint8_t* begin, size_t size);
bool faulted(size_t watch);
void unwatch(size_t watch);

size_t page_size();

}  // namespace batchmill::bus_guard
