#pragma once

#include <cstdint>
#include <span>
#include <utility>

// All the randomness of an order. Saved states depend on every bit of it, so it uses nothing that
// varies between standard libraries, and it must never change.
namespace batchmill {

// Number `n` of the SplitMix64 sequence that starts at `key`; fit to be a key in its turn.
inline uint64_t derive(uint64_t key, uint64_t n) {
  uint64_t z = key + ((n + 1) * 0x9e3779b97f4a7c15);
  z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
  z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
  return z ^ (z >> 31);
}

// floor(a * b / c) without overflow.
inline uint64_t scaled(uint64_t a, uint64_t b, uint64_t c) {
  return static_cast<uint64_t>(static_cast<__uint128_t>(a) * b / c);
}

// Maps 64 random bits to [0, bound).
inline uint64_t below(uint64_t bound, uint64_t random) {
  return static_cast<uint64_t>((static_cast<__uint128_t>(random) * bound) >> 64);
}

template <typename T>
void shuffle(std::span<T> items, uint64_t key) {
  for (size_t left = items.size(); left > 1; --left) {
    std::swap(items[left - 1], items[below(left, derive(key, left))]);
  }
}

}  // namespace batchmill
