#pragma once

#include <optional>
#include <vector>

#include "images/painter.h"
#include "sources/source.h"

namespace batchmill::images {

// The base's columns are the image, its masks, its boxes, and those that are passed on. Images and
// masks are byte strings, or arrays [height, width] or [height, width, channels]. Boxes are
// float32.
//
// The source's columns are the image, masks and boxes for each variant, then with `zeros` whether
// the row is valid, and then those passed on.
struct ImageOptions {
  std::vector<Variant> variants;
  size_t masks = 0;
  size_t boxes = 0;
  BoxFormat box_format;
  DecodeOptions decoding;
  bool fast = false;
  bool zeros = false;           // For a row that cannot be decoded, in place of an error.
  bool refuses_turned = false;  // An image with an orientation is an error.
  Open in_python;               // For the formats that the core lacks.
  bool calls_back = false;      // Then it is for all.
};

SourcePtr image_source(const SourcePtr& base, Schema schema, ImageOptions options);

}  // namespace batchmill::images
