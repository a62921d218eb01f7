#include "audio/audio_source.h"

#include <algorithm>

#include "audio/samples.h"
#include "base/error.h"
#include "order/random.h"
#include "views/row_map.h"

namespace batchmill::audio {
namespace {

class Listening final : public RowTask::Worker {
 public:
  explicit Listening(const AudioOptions& options) : options_(options) {}

  void make(RowTask::Row& row, RowTask::Room room) override {
    const ClipPtr clip = open_clip(row.string(0));
    check(*clip);
    const uint64_t length = length_at(*clip, options_.rate);
    const bool mono = options_.channels == 0;
    if (options_.samples == 0) {
      Column& out = room.lists[0];
      if (out.wants_values) append_samples(*clip, options_.rate, mono, {0, length}, out.values);
      return out.end_list(0, length);
    }
    const uint64_t count = std::min(length, options_.samples);
    const uint64_t first =
        options_.random ? below(length - count + 1, derive(row.key, options_.salt)) : 0;
    part_.truncate(0);
    append_samples(*clip, options_.rate, mono, {first, count}, part_);
    const size_t size = options_.samples * std::max(options_.channels, 1U) * sizeof(float);
    std::memset(std::ranges::copy(part_.bytes(), room.dense[0]).out, 0, size - part_.size());
    store(room.dense[1], count);
  }

  void blank(RowTask::Row& /*row*/, Columns lists) override {
    if (options_.samples == 0) lists[0].end_list(0, 0);
  }

 private:
  void check(const Clip& clip) const {
    if (!options_.resamples && clip.rate() != options_.rate) {
      throw SchemaMismatch(message("the clip has a rate of ", clip.rate(), ", but the first has ",
                                   options_.rate, ". Pass rate= to resample them"));
    }
    if (options_.channels > 0 && clip.channels() != options_.channels) {
      throw SchemaMismatch(message("the clip has ", clip.channels(),
                                   " channel(s), but the first has ", options_.channels,
                                   ". Pass mono=True"));
    }
  }

  const AudioOptions& options_;
  Buffer part_;
};

class AudioTask final : public RowTask {
 public:
  explicit AudioTask(const AudioOptions& options) : options_(options) {}

  std::unique_ptr<Worker> worker() const override { return std::make_unique<Listening>(options_); }
  size_t rows_in_piece(size_t /*dense_bytes*/) const override { return 1; }

 private:
  AudioOptions options_;
};

}  // namespace

SourcePtr audio_source(const SourcePtr& base, Schema schema, const AudioOptions& options) {
  return row_map(base, std::move(schema), std::make_shared<AudioTask>(options),
                 {.inputs = 1, .zeros = options.zeros, .draws = options.random});
}

}  // namespace batchmill::audio
