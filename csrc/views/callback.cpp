#include "views/views.h"

namespace batchmill {
namespace {

class Callback final : public Adapter {
 public:
  Callback(const SourcePtr& source, Schema schema, Convert convert)
      : Adapter(source, std::move(schema), source->traits() | Traits{.calls_back = true}),
        convert_(std::move(convert)) {}

  void fill(Request request, Inputs& inputs, Columns out) const override {
    Column given;
    base().fill(request, inputs, {&given, 1});
    inputs.release();  // The function must not be given bytes of a file that has changed.
    convert_(request.rows, std::move(given), out);
  }

 private:
  Convert convert_;
};

}  // namespace

SourcePtr callback(const SourcePtr& base, Schema schema, Convert convert) {
  return std::make_shared<Callback>(base, std::move(schema), std::move(convert));
}

}  // namespace batchmill
