#include <algorithm>

#include "base/error.h"
#include "views/views.h"

namespace batchmill {
namespace {

class Complete final : public Adapter {
 public:
  Complete(const SourcePtr& source, bool missing, std::string cause)
      : Adapter(source, {source->schema().begin(), source->schema().end() - 1}, source->traits()),
        missing_(missing),
        cause_(std::move(cause)) {}

  void fill(Request request, Inputs& inputs, Columns out) const override {
    std::vector<Column> lent(out.size() + 1);
    std::ranges::swap_ranges(out, lent);
    base().fill(request, inputs, lent);
    std::ranges::swap_ranges(out, lent);

    const Bytes flags = lent.back().values.bytes();
    const auto found =
        std::ranges::find_if(flags, [&](uint8_t flag) { return (flag != 0) == missing_; });
    if (found == flags.end()) return;
    uint64_t before = (found - flags.begin()) / base().schema().back().item_values();
    for (const Range range : request.rows) {
      if (before < range.count) {
        throw SchemaMismatch(message(locate(range.first + before), ": ", cause_));
      }
      before -= range.count;
    }
  }

 private:
  bool missing_;
  std::string cause_;
};

}  // namespace

SourcePtr complete(const SourcePtr& base, bool missing, std::string cause) {
  return std::make_shared<Complete>(base, missing, std::move(cause));
}

}  // namespace batchmill
