#pragma once

#include "audio/clip.h"
#include "base/rows.h"
#include "memory/buffer.h"

namespace batchmill::audio {

// How many samples the clip has at that rate.
uint64_t length_at(const Clip& clip, uint32_t rate);

// Appends these of them as float32, frame by frame, or with `mono` as the mean of the channels.
// Memory grows only as samples are found. Throws CorruptData if they are not all there.
void append_samples(Clip& clip, uint32_t rate, bool mono, Range samples, Buffer& out);

}  // namespace batchmill::audio
