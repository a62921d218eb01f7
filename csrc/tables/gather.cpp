#include "tables/gather.h"

#include <algorithm>

#include "columns/batch.h"
#include "memory/streaming.h"
#include "tables/kernels.h"

namespace batchmill::tables {
namespace {

// While one run is copied, the one this far ahead is fetched.
constexpr size_t kRunsAhead = 24;
constexpr size_t kStringsAhead = 4;

bool bit_at(const uint8_t* bits, uint64_t at) { return ((bits[at / 8] >> (at % 8)) & 1) != 0; }

// Signed ones are never negative, unless they are damaged.
uint64_t number_at(const uint8_t* items, uint64_t width, uint64_t at) {
  if (width == 4) return load<uint32_t>(items + (4 * at));
  if (width == 8) return load<uint64_t>(items + (8 * at));
  return width == 2 ? load<uint16_t>(items + (2 * at)) : items[at];
}

[[noreturn]] void throw_outside(std::string_view what) {
  throw CorruptData(message(what, " in it points outside its data"));
}

// The array that holds a leaf's value, and the value's place there.
std::pair<const Node*, uint64_t> value_at(const Opened& piece, size_t node, uint64_t slot) {
  const Node& leaf = piece.nodes[node];
  if (piece.index_width == 0) return {&leaf, leaf.offset + slot};
  const uint64_t index = number_at(leaf.items, piece.index_width, leaf.offset + slot);
  if (index >= piece.dictionary.length) throw_outside("an index");
  return {&piece.dictionary, piece.dictionary.offset + index};
}

bool is_there(const Opened& piece, size_t node, bool is_leaf, uint64_t slot) {
  const Node& own = piece.nodes[node];
  if (own.valid != nullptr && !bit_at(own.valid, own.offset + slot)) return false;
  if (!is_leaf || piece.dictionary.valid == nullptr) return true;
  return bit_at(piece.dictionary.valid, value_at(piece, node, slot).second);
}

Bytes string_at(const Leaf& leaf, const Opened& piece, uint64_t slot) {
  constexpr uint64_t kInlined = 12;
  const auto [node, at] = value_at(piece, leaf.steps.size(), slot);
  if (leaf.layout == Leaf::Layout::kFixed) return {node->items + (at * leaf.width), leaf.width};
  uint64_t text = 0;
  uint64_t first = 0;
  uint64_t size = 0;
  if (leaf.layout == Leaf::Layout::kViews) {
    const uint8_t* const view = node->items + (16 * at);
    size = load<uint32_t>(view);
    if (size <= kInlined) return {view + 4, size};
    text = load<uint32_t>(view + 8);
    first = load<uint32_t>(view + 12);
  } else {
    first = number_at(node->items, leaf.width, at) + piece.gap;
    size = number_at(node->items, leaf.width, at + 1) - first;
  }
  if (text >= piece.texts.size() || !inside(first, size, piece.texts[text].size())) {
    throw_outside("a string");
  }
  return piece.texts[text].subspan(first, size);
}

bool is_list(const Leaf::Step& step) { return step.kind != Leaf::Step::Kind::kStruct; }

}  // namespace

void Gatherer::gather(const Leaf& leaf, const Conversion& conversion, const Output& output,
                      std::span<const Opened> pieces, std::span<const Run> rows, Column& out) {
  pieces_ = pieces;
  runs_ = rows;
  slots_ = 0;
  for (const Run& run : rows) slots_ += run.count;
  has_missing_ = pieces.empty() && !rows.empty();
  if (!output.shaping) return walk(leaf, conversion, output, out);
  const uint64_t count = slots_;
  unshaped_.clear();
  walk(leaf, conversion, output, unshaped_);
  output.shaping->apply(unshaped_, std::ranges::count_if(leaf.steps, is_list),
                        size_of(output.type.scalar), count, out);
}

void Gatherer::walk(const Leaf& leaf, const Conversion& conversion, const Output& output,
                    Column& out) {
  const size_t lists = std::ranges::count_if(leaf.steps, is_list);
  const size_t depth = output.flag.value_or(lists + (output.type.is_bytes ? 1 : 0));
  for (size_t node = 0, level = 0; node <= leaf.steps.size(); ++node) {
    const bool is_leaf = node == leaf.steps.size();
    has_missing_ = part_missing(node, is_leaf) || has_missing_;
    if (is_leaf && leaf.layout == Leaf::Layout::kNulls) {
      next_.clear();
      for (const Run& run : runs_) next_.push_back({0, run.count, Run::kMissing});
      take_next();
      has_missing_ = slots_ > 0;
    }
    if (!is_leaf && !is_list(leaf.steps[node])) continue;
    if (output.flag == level) {
      for (const Run& run : runs_) {
        std::memset(out.values.extend(run.count), run.piece == Run::kMissing ? 0 : 1, run.count);
      }
      return;
    }
    if (has_missing_ && !output.flag) output.check_missing(level);
    if (!is_leaf) enter_lists(node, leaf.steps[node], depth - ++level, out);
  }
  if (out.wants_values || output.type.is_bytes) append_leaves(leaf, conversion, output, out);
}

void Gatherer::take_next() {
  std::swap(held_, next_);
  runs_ = held_;
}

// Cuts the runs where slots are missing. Gives whether it found any.
bool Gatherer::part_missing(size_t node, bool is_leaf) {
  const auto may_lack = [&](const Opened& piece) {
    return piece.nodes[node].valid != nullptr || (is_leaf && piece.dictionary.valid != nullptr);
  };
  if (std::ranges::none_of(pieces_, may_lack)) return false;
  bool found = false;
  next_.clear();
  for (const Run& run : runs_) {
    if (run.piece == Run::kMissing || !may_lack(pieces_[run.piece])) {
      next_.push_back(run);
      continue;
    }
    for (uint64_t slot = run.first; slot < run.first + run.count; ++slot) {
      const uint32_t piece =
          is_there(pieces_[run.piece], node, is_leaf, slot) ? run.piece : Run::kMissing;
      found = found || piece == Run::kMissing;
      if (slot > run.first && next_.back().piece == piece) {
        ++next_.back().count;
      } else {
        next_.push_back({slot, 1, piece});
      }
    }
  }
  take_next();
  return found;
}

void Gatherer::enter_lists(size_t node, const Leaf::Step& step, size_t level, Column& out) {
  if (out.offsets[level].size() == 0) out.offsets[level].push<int64_t>(0);
  const uint64_t before = out.offsets[level].as<uint64_t>().back();
  auto* to = reinterpret_cast<uint64_t*>(out.offsets[level].extend(slots_ * sizeof(uint64_t)));
  const bool is_fixed = step.kind == Leaf::Step::Kind::kFixedList;
  next_.clear();
  slots_ = 0;
  for (size_t i = 0; i < runs_.size(); ++i) {
    if (const Run& ahead = runs_[std::min(i + kRunsAhead, runs_.size() - 1)];
        !is_fixed && ahead.piece != Run::kMissing) {
      const Node& lists = pieces_[ahead.piece].nodes[node];
      __builtin_prefetch(lists.items + ((lists.offset + ahead.first) * step.size));
    }
    const Run& run = runs_[i];
    if (run.piece == Run::kMissing) {
      to = std::fill_n(to, run.count, before + slots_);
      continue;
    }
    const Node& lists = pieces_[run.piece].nodes[node];
    const auto start_of = [&](uint64_t list) {
      const uint64_t at = lists.offset + run.first + list;
      return is_fixed ? at * step.size : number_at(lists.items, step.size, at);
    };
    const uint64_t first = start_of(0);
    uint64_t end = first;
    for (uint64_t list = 1; list <= run.count; ++list) {
      const uint64_t next = start_of(list);
      if (next < end) throw_outside("a list");
      *to++ = before + slots_ + (end = next) - first;
    }
    if (end > pieces_[run.piece].nodes[node + 1].length) throw_outside("a list");
    slots_ += end - first;
    for (uint64_t at = first; at < end; at += UINT32_MAX) {
      next_.push_back(
          {at, static_cast<uint32_t>(std::min<uint64_t>(end - at, UINT32_MAX)), run.piece});
    }
  }
  has_missing_ = false;
  take_next();
}

void Gatherer::append_leaves(const Leaf& leaf, const Conversion& conversion, const Output& output,
                             Column& out) {
  if (output.type.is_bytes) return copy_strings(leaf, as_bytes(output.stand_in), out);
  const bool converts = conversion.changes(output.type.scalar);
  const size_t start = out.values.size();
  const size_t node = leaf.steps.size();
  size_t width = leaf.layout == Leaf::Layout::kBits ? 1 : leaf.width;
  stored_.clear();
  if (leaf.layout == Leaf::Layout::kStrings) {
    copy_strings(leaf, {}, stored_);
    width = 0;
  } else {
    uint8_t* const to = (converts ? stored_ : out).values.extend(slots_ * width);
    if (leaf.layout == Leaf::Layout::kBits) {
      copy_bits(node, to);
    } else if (width == 4) {
      copy_fixed<4>(node, width, to);
    } else if (width == 8) {
      copy_fixed<8>(node, width, to);
    } else {
      copy_fixed<0>(node, width, to);
    }
  }
  if (converts) conversion.apply(stored_, width, output.type.scalar, out.values);
  if (!has_missing_) return;
  uint8_t* to = out.values.data() + start;
  for (const Run& run : runs_) {
    if (run.piece == Run::kMissing) repeat_value(as_bytes(output.stand_in), run.count, to);
    to += run.count * output.stand_in.size();
  }
}

template <size_t kWidth>
void Gatherer::copy_fixed(size_t node, size_t width, uint8_t* to) {
  width = kWidth > 0 ? kWidth : width;
  flats_.clear();
  for (const Opened& piece : pieces_) {
    const Node& leaf = piece.nodes[node];
    const Node& values = piece.index_width > 0 ? piece.dictionary : leaf;
    flats_.push_back(
        {values.items + (values.offset * width),
         leaf.items + (leaf.offset * (piece.index_width > 0 ? piece.index_width : width)),
         piece.index_width, values.length});
  }
  const Kernels::Gather gather = kWidth == 4 ? kernels().gather4 : kernels().gather8;
  const Flat* const flats = flats_.data();
  const std::span<const Run> runs = runs_;
  // A row takes two misses, one after the other, so its index is fetched twice as far ahead.
  const auto fetch_ahead = [&](size_t i) {
    if (const Run& far = runs[i + (2 * kRunsAhead)]; far.piece != Run::kMissing) {
      const Flat& flat = flats[far.piece];
      __builtin_prefetch(flat.indices +
                         (far.first * (flat.index_width > 0 ? flat.index_width : width)));
    }
    if (const Run& near = runs[i + kRunsAhead];
        near.piece != Run::kMissing && flats[near.piece].index_width == 4) {
      const Flat& flat = flats[near.piece];
      __builtin_prefetch(flat.items + (load<uint32_t>(flat.indices + (4 * near.first)) * width));
    }
  };
  for (size_t i = 0; i < runs.size(); to += runs[i++].count * width) {
    if (i + (2 * kRunsAhead) < runs.size()) fetch_ahead(i);
    const Run& run = runs[i];
    if (run.piece == Run::kMissing) {
      std::memset(to, 0, run.count * width);
      continue;
    }
    const Flat& flat = flats[run.piece];
    if (flat.index_width == 0) {
      if (run.count == 1) {
        std::memcpy(to, flat.items + (run.first * width), width);
      } else {
        std::memcpy(to, flat.items + (run.first * width), run.count * width);
      }
    } else if (kWidth > 0 && flat.index_width == 4 && run.count > 1 && flat.size - 1 < UINT32_MAX) {
      if (!gather(flat.items, flat.size, flat.indices + (4 * run.first), run.count, to)) {
        throw_outside("an index");
      }
    } else {
      for (uint64_t slot = 0; slot < run.count; ++slot) {
        const uint64_t index = number_at(flat.indices, flat.index_width, run.first + slot);
        if (index >= flat.size) throw_outside("an index");
        std::memcpy(to + (slot * width), flat.items + (index * width), width);
      }
    }
  }
}

// All are found before any is copied, so that the cache misses of each loop overlap.
void Gatherer::copy_strings(const Leaf& leaf, Bytes stand_in, Column& out) {
  strings_.clear();
  for (const Run& run : runs_) {
    for (uint64_t slot = run.first; slot < run.first + run.count; ++slot) {
      strings_.push_back(run.piece == Run::kMissing ? stand_in
                                                    : string_at(leaf, pieces_[run.piece], slot));
    }
  }
  uint64_t total = 0;
  for (const Bytes string : strings_) {
    out.end_list(0, string.size());
    total += string.size();
  }
  if (!out.wants_values) return;
  out.values.reserve(total);
  for (size_t i = 0; i < strings_.size(); ++i) {
    const Bytes ahead = strings_[std::min(i + kStringsAhead, strings_.size() - 1)];
    prefetch(ahead.data(), std::min(ahead.size(), 4 * kCacheLine));
    append_streaming(out.values, strings_[i]);
  }
}

void Gatherer::copy_bits(size_t node, uint8_t* to) const {
  for (const Run& run : runs_) {
    for (uint64_t slot = run.first; slot < run.first + run.count; ++slot, ++to) {
      *to = 0;
      if (run.piece == Run::kMissing) continue;
      const auto [values, at] = value_at(pieces_[run.piece], node, slot);
      *to = bit_at(values->items, at) ? 1 : 0;
    }
  }
}

}  // namespace batchmill::tables
