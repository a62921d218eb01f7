#include "records/whole_files.h"

#include <algorithm>

#include "memory/streaming.h"

namespace batchmill {
namespace {

bool has_data(const Schema& schema) {
  return std::ranges::count(schema, "data", &ColumnType::name) > 0;
}

class WholeFiles final : public Source {
 public:
  WholeFiles(FileList list, FilePtr contents, std::span<const int64_t> labels, const Schema& schema)
      : Source(schema, list.size(), {.remote = contents->remote() && has_data(schema)}),
        list_(std::move(list)),
        contents_(std::move(contents)),
        labels_(labels),
        has_data_(has_data(schema)) {}

  Layout layout() const override {
    return Layout::plain(size(), has_data_ ? contents_->size() : 0);
  }

  void needs(Rows rows, Needs& needs) const override {
    if (!has_data_ || needs.first_round() != nullptr) return;
    for (const Range range : rows) needs.add(extent_of(range));
  }

  void fill(Request request, Inputs& inputs, Columns out) const override {
    for (size_t i = 0; i < out.size(); ++i) {
      const bool is_data = schema()[i].name == "data";
      const bool is_path = schema()[i].name == "path";
      for (const Range range : request.rows) {
        for (uint64_t row = range.first; row < range.end(); ++row) {
          if (is_data) {
            append_data(extent_of({row, 1}), inputs, out[i]);
          } else if (is_path) {
            out[i].values.append(as_bytes(list_.path(row)));
            out[i].end_list(0, list_.path(row).size());
          } else {
            out[i].values.push(labels_[row]);
          }
        }
      }
    }
  }

  std::string locate(uint64_t row) const override {
    return std::string(list_.path(row)) + ", row " + std::to_string(row);
  }

 private:
  Extent extent_of(Range rows) const {
    const uint64_t offset = list_.bounds[rows.first];
    return {contents_.get(), offset, list_.bounds[rows.end()] - offset};
  }

  void append_data(Extent extent, Inputs& inputs, Column& out) const {
    out.end_list(0, extent.size);
    if (!out.wants_values) return;
    if (!contents_->remote()) {
      return contents_->read(extent.offset, {out.values.extend(extent.size), extent.size});
    }
    append_streaming(out.values, inputs.bytes(extent));
    if (inputs.crowded()) inputs.release();
  }

  FileList list_;
  FilePtr contents_;
  std::span<const int64_t> labels_;
  bool has_data_;
};

}  // namespace

SourcePtr whole_files(FileList list, FilePtr contents, std::span<const int64_t> labels,
                      const Schema& schema) {
  return std::make_shared<WholeFiles>(std::move(list), std::move(contents), labels, schema);
}

}  // namespace batchmill
