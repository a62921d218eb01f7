#include <pybind11/stl.h>

#include "audio/audio_source.h"
#include "audio/clip.h"
#include "bindings/bindings.h"
#include "bindings/buffers.h"

namespace batchmill {

void bind_audio(py::module_& module) {
  module.attr("HIGHEST_RATE") = audio::kHighestRate;
  // `given` is a sources.views.audio.Listening.
  module.def("audio", [](const SourcePtr& base, Schema schema, py::handle given) {
    return audio::audio_source(base, std::move(schema),
                               {field<uint32_t>(given, "rate"), field<bool>(given, "resamples"),
                                field<uint32_t>(given, "channels"),
                                field<uint64_t>(given, "samples"), field<bool>(given, "random"),
                                field<uint64_t>(given, "salt"), field<bool>(given, "zeros")});
  });
  module.def("rate_and_channels", [](const std::string& clip) {
    Buffer copy;
    copy.append(as_bytes(clip));
    const audio::ClipPtr opened = audio::open_clip(copy.bytes());
    return std::pair(opened->rate(), opened->channels());
  });
}

}  // namespace batchmill
