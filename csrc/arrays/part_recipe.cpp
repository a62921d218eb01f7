#include "arrays/part_recipe.h"

#include <algorithm>
#include <map>

namespace batchmill {
namespace {

Layout layout_of(const Array& array, const Recipe& recipe) {
  if (array.filtered()) {
    return Layout::chunked(array.rows(), std::min(array.rows(), array.chunk_rows()),
                           array.spec().chunk_size * recipe.lanes.size());
  }
  uint64_t row_bytes = array.spec().item_size;
  for (size_t axis = 1; axis < array.spec().shape.size(); ++axis) {
    row_bytes *= array.spec().shape[axis];
  }
  return Layout::plain(array.rows(), array.rows() * row_bytes);
}

std::pair<bool, double> weight(const Array& array, const Recipe& recipe) {
  if (recipe.lanes.empty()) return {false, -1};
  const uint64_t chunks = recipe.lanes.size() * ceil_div(array.rows(), array.chunk_rows());
  return {array.filtered(),
          static_cast<double>(chunks) * static_cast<double>(array.spec().chunk_size)};
}

}  // namespace

PartRecipe recipe_for(const ArrayPart& part, std::span<const Placement> placements,
                      std::set<Recipes>& known) {
  std::vector<const Array*> arrays;
  std::map<const Array*, std::vector<PlacedSlice>> columns;
  for (const Placement& placement : placements) {
    const ArrayColumn& column = part.columns[placement.input];
    auto& of_array = columns[column.array.get()];
    if (of_array.empty()) arrays.push_back(column.array.get());
    of_array.push_back({&column.slice, placement});
  }
  Recipes recipes;
  size_t leader = 0;
  for (size_t i = 0; i < arrays.size(); ++i) {
    recipes.push_back(make_recipe(*arrays[i], columns[arrays[i]]));
    if (weight(*arrays[i], recipes[i]) > weight(*arrays[leader], recipes[leader])) leader = i;
  }
  return {&*known.insert(std::move(recipes)).first, std::move(arrays), leader};
}

Layout layout_of(const ArrayPart& part, const PartRecipe& part_recipe) {
  const auto& [recipes, arrays, leader] = part_recipe;
  if (arrays.empty() || (*recipes)[leader].lanes.empty()) return Layout::plain(part.rows, 0);

  Layout layout = layout_of(*arrays[leader], (*recipes)[leader]);
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (i == leader || (*recipes)[i].lanes.empty()) continue;
    layout.add_side(layout_of(*arrays[i], (*recipes)[i]));
  }
  if (layout.compressed) return layout;
  for (const ArrayColumn& column : part.columns) {
    if (column.decoder) layout.bytes += column.decoder->referenced_bytes();
  }
  return Layout::plain(part.rows, layout.bytes);
}

void PartNeeds::add(const PartRecipe& part, Range rows) {
  if (last_.size() < part.arrays.size()) last_.resize(part.arrays.size());
  const Array& leader = *part.arrays[part.leader];
  const uint64_t block_rows = std::min(leader.rows(), leader.chunk_rows());
  for (size_t i = 0; i < part.arrays.size(); ++i) {
    const Array& array = *part.arrays[i];
    const Recipe& recipe = (*part.recipes)[i];
    const bool is_wanted = array.in_blocks() ? array.filtered() || needs_.wants_plain_blocks()
                                             : array.spec().file && needs_.wants_extents();
    if (recipe.lanes.empty() || !is_wanted) continue;
    const bool is_side =
        !array.filtered() || std::min(array.rows(), array.chunk_rows()) != block_rows;
    for_each_chunk_row(array, rows, [&](uint64_t cell, uint64_t first, uint64_t count) {
      if (!array.in_blocks()) {
        add_extents(array, recipe, cell, {first, count});
      } else if (std::exchange(last_[i], {&array, cell}) != std::pair(&array, cell)) {
        needs_.as_side(is_side, [&] { add_blocks(array, recipe, cell); });
      }
    });
  }
}

void PartNeeds::add_blocks(const Array& array, const Recipe& recipe, uint64_t cell) {
  for (const Lane& lane : recipe.lanes) {
    if (const Chunk* const chunk = array.find(cell + lane.cell)) needs_.add(array.block(*chunk));
  }
}

// Where rows are not the outermost axis, as in Fortran order, a local file is left to page faults.
void PartNeeds::add_extents(const Array& array, const Recipe& recipe, uint64_t cell, Range rows) {
  if (array.strewn()) return;
  for (const Lane& lane : recipe.lanes) {
    if (const Chunk* const chunk = array.find(cell + lane.cell))
      needs_.add(array.extent(*chunk, rows));
  }
}

}  // namespace batchmill
