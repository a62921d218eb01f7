#pragma once

#include <cstdint>
#include <span>

#include "arrays/copier.h"
#include "arrays/part_recipe.h"
#include "base/rows.h"
#include "sources/inputs.h"

namespace batchmill {

// Consecutive rows of one part, and the row of the batch where they start.
struct Run {
  size_t part;
  Range rows;
  uint64_t batch_row;
};

// Carries out the parts' recipes; it is quickest if runs that share recipes are together. It
// releases `inputs` whenever they are crowded, but only between rows of chunks, so sorted runs
// decode no chunk twice.
void gather(std::span<const PartRecipe> parts, std::span<const Run> runs, Inputs& inputs,
            std::span<const Target> targets);

}  // namespace batchmill
