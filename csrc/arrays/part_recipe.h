// What a file's arrays mean to the order and the engine: its blocks, and which of them rows need.
#pragma once

#include <set>
#include <span>
#include <utility>
#include <vector>

#include "arrays/array_source.h"
#include "arrays/recipe.h"

namespace batchmill {

// A recipe for each array of a file.
using Recipes = std::vector<Recipe>;

// Valid while its part and the set that holds its recipes live.
struct PartRecipe {
  const Recipes* recipes;
  std::vector<const Array*> arrays;
  // The array whose rows of chunks are the part's blocks: the largest, a compressed one if any.
  size_t leader;
};

// The placements are in the order of their inputs, which decides between leaders of equal size.
PartRecipe recipe_for(const ArrayPart& part, std::span<const Placement> placements,
                      std::set<Recipes>& known);

Layout layout_of(const ArrayPart& part, const PartRecipe& part_recipe);

// Reports needs, and passes over a row of chunks that it has just reported.
class PartNeeds {
 public:
  explicit PartNeeds(Needs& needs) : needs_(needs) {}
  void add(const PartRecipe& part, Range rows);

 private:
  void add_blocks(const Array& array, const Recipe& recipe, uint64_t cell);
  void add_extents(const Array& array, const Recipe& recipe, uint64_t cell, Range rows);

  Needs& needs_;
  std::vector<std::pair<const Array*, uint64_t>> last_;  // An array and a cell, for each recipe.
};

}  // namespace batchmill
