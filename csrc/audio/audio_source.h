#pragma once

#include "sources/source.h"

namespace batchmill::audio {

struct AudioOptions {
  uint32_t rate = 0;
  bool resamples = false;  // Otherwise a clip at another rate is an error.
  uint32_t channels = 0;   // That each must have. With 0 they are mixed into one.
  uint64_t samples = 0;    // That are taken of each, or 0 for all.
  bool random = false;
  uint64_t salt = 0;  // Tells its draws from those of other columns.
  bool zeros = false;
};

// The base's first column has the clips. In its place are their samples, with `samples` their
// lengths before padding, and with `zeros` whether each is valid.
SourcePtr audio_source(const SourcePtr& base, Schema schema, const AudioOptions& options);

}  // namespace batchmill::audio
