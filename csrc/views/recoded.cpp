#include <algorithm>

#include "base/error.h"
#include "columns/cast.h"
#include "views/views.h"

namespace batchmill {
namespace {

class Recoded final : public Adapter {
 public:
  Recoded(const SourcePtr& source, size_t column, std::vector<uint64_t> bounds,
          std::vector<Recoding> recodings)
      : Adapter(source, source->schema(), source->traits()),
        column_(column),
        bounds_(std::move(bounds)),
        recodings_(std::move(recodings)) {}

  void fill(Request request, Inputs& inputs, Columns out) const override {
    const ColumnType& type = schema()[column_];
    Buffer& values = out[column_].values;
    const size_t start = values.size();
    base().fill(request, inputs, out);

    std::vector<int64_t> codes(count_rows(request.rows) * type.item_values());
    const std::span wide(reinterpret_cast<uint8_t*>(codes.data()), codes.size() * sizeof(int64_t));
    cast(type.scalar, values.bytes().subspan(start), Scalar::kInt64, wide.data());
    int64_t* code = codes.data();
    for_each_part(bounds_, request.rows, [&](size_t run, Range range) {
      for (uint64_t i = 0; i < range.count * type.item_values(); ++i, ++code) {
        if (!recode(recodings_[run], *code)) {
          throw SchemaMismatch(
              message(locate(bounds_[run] + range.first + (i / type.item_values())), ": ",
                      quote(type.name), " holds ", *code,
                      ", which has no name there, so it cannot be numbered as elsewhere"));
        }
      }
    });
    cast(Scalar::kInt64, wide, type.scalar, values.data() + start);
  }

 private:
  static bool recode(const Recoding& recoding, int64_t& code) {
    const auto found = std::ranges::lower_bound(recoding, code, {}, &Recoding::value_type::first);
    if (found == recoding.end() || found->first != code) return recoding.empty() || code == -1;
    code = found->second;
    return true;
  }

  size_t column_;
  std::vector<uint64_t> bounds_;
  std::vector<Recoding> recodings_;
};

}  // namespace

SourcePtr recoded(const SourcePtr& base, size_t column, std::vector<uint64_t> bounds,
                  std::vector<Recoding> recodings) {
  return std::make_shared<Recoded>(base, column, std::move(bounds), std::move(recodings));
}

}  // namespace batchmill
