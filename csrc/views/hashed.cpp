#include "columns/cast.h"
#include "order/random.h"
#include "views/views.h"

namespace batchmill {
namespace {

// Models are trained on these values, so they must never change. docs/tables.md defines them.
uint64_t fnv1a(Bytes text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const uint8_t byte : text) hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

class Hashed final : public Adapter {
 public:
  Hashed(const SourcePtr& source, Schema schema, std::vector<uint64_t> buckets)
      : Adapter(source, std::move(schema), source->traits()), buckets_(std::move(buckets)) {}

  void fill(Request request, Inputs& inputs, Columns out) const override {
    std::vector<Column> read(out.size());
    const auto lend = [&] {
      for (size_t i = 0; i < out.size(); ++i) {
        if (buckets_[i] == 0) std::swap(out[i], read[i]);
      }
    };
    lend();
    base().fill(request, inputs, read);
    lend();
    for (size_t i = 0; i < out.size(); ++i) {
      if (buckets_[i] > 0) append(base().schema()[i], read[i], buckets_[i], out[i]);
    }
  }

 private:
  static void append(const ColumnType& type, const Column& from, uint64_t buckets, Column& out) {
    const size_t inner = type.is_bytes ? 1 : 0;
    for (size_t level = inner; level < type.depth; ++level) {
      const auto ends = from.offsets[level].as<int64_t>();
      for (size_t i = 1; i < ends.size(); ++i) out.end_list(level - inner, ends[i] - ends[i - 1]);
    }
    const size_t start = out.values.size();
    const auto ends = from.offsets[0].as<uint64_t>();
    for (size_t i = 1; type.is_bytes && i < ends.size(); ++i) {
      out.values.push(fnv1a(from.values.bytes().subspan(ends[i - 1], ends[i] - ends[i - 1])));
    }
    if (!type.is_bytes) {
      const Scalar wide = type.scalar == Scalar::kUInt64 ? type.scalar : Scalar::kInt64;
      cast(type.scalar, from.values.bytes(), wide,
           out.values.extend(from.values.size() / size_of(type.scalar) * 8));
    }
    for (size_t at = start; at < out.values.size(); at += 8) {
      store(out.values.data() + at, derive(load<uint64_t>(out.values.data() + at), 0) % buckets);
    }
  }

  std::vector<uint64_t> buckets_;
};

}  // namespace

SourcePtr hashed(const SourcePtr& base, Schema schema, std::vector<uint64_t> buckets) {
  return std::make_shared<Hashed>(base, std::move(schema), std::move(buckets));
}

}  // namespace batchmill
