#include "records/custom/plugin_parser.h"

#include <algorithm>
#include <array>
#include <exception>
#include <stdexcept>
#include <utility>

#include "base/error.h"

namespace batchmill {
namespace {

constexpr size_t kMostRows = 64;  // In one call.

// Our side of a bm_column during one call.
class Sink {
 public:
  // Without `out`, what the plug-in writes is dropped.
  void open(const PluginColumn& spec, Column* out, size_t rows, bm_column& column) {
    spec_ = &spec;
    out_ = out;
    failure_ = nullptr;
    sizes_.fill(0);
    column = {out != nullptr ? 1 : 0, nullptr, 0, 0, rows, sizes_.data(), &append_slowly, this};
    if (out != nullptr && spec.type.depth == 0) make_room(column, rows * spec.type.item_bytes());
  }

  // Checks the rows and ends them. `at` is the one at fault when it throws.
  void close(const bm_column& column, size_t& at) {
    if (out_ == nullptr) return;
    settle(column);
    const std::span sizes(sizes_.data(), column.rows);
    const uint64_t item = spec_->type.item_bytes();
    if (spec_->type.depth == 0) {
      size_t differences = 0;
      for (const size_t size : sizes) differences |= size ^ item;
      if (differences == 0) return;
      at = std::ranges::find_if(sizes, [&](size_t size) { return size != item; }) - sizes.begin();
      throw mismatch(message(sizes[at], " bytes, but a row has ", item));
    }
    for (at = 0; at < sizes.size(); ++at) {
      if (spec_->type.depth == 1) {
        out_->end_list(0, items_in(sizes[at]));
      } else if (sizes[at] == spec_->lists.value_or(sizes[at])) {
        out_->end_list(1, sizes[at]);
      } else {
        throw mismatch(message(sizes[at], " strings, but a row has ", spec_->lists.value_or(0)));
      }
    }
  }

  // Throws what could not be thrown through the plug-in's code.
  void rethrow(size_t& at) const {
    if (!failure_) return;
    at = failed_row_;
    std::rethrow_exception(failure_);
  }

 private:
  static void* append_slowly(bm_column* column, size_t row, size_t size) noexcept {
    Sink& sink = *static_cast<Sink*>(column->owner);
    try {
      return sink.out_ != nullptr ? sink.append(*column, row, size) : sink.drop(size);
    } catch (...) {
      if (!sink.failure_) {
        sink.failure_ = std::current_exception();
        sink.failed_row_ = std::min(row, column->rows - 1);
      }
    }
    try {
      return sink.drop(size);
    } catch (const std::bad_alloc&) {
      return nullptr;
    }
  }

  void* drop(size_t size) { return dropped_.reserve(size); }

  void* append(bm_column& column, size_t row, size_t size) {
    if (row >= column.rows) throw mismatch(message("row ", row, " of only ", column.rows));
    if (row < column.row) throw mismatch("this row after a later one");
    if (spec_->type.depth < 2) {
      settle(column);
      make_room(column, std::max<size_t>(size, 4096));
      return bm_append(&column, row, size);
    }
    // Lists of lists are given no room, so that every call comes here. Their sizes count lists.
    out_->end_list(0, items_in(size));
    column.row = row;
    ++sizes_[row];
    return out_->values.extend(size);
  }

  void make_room(bm_column& column, size_t size) {
    column.next = out_->values.reserve(size);
    column.room = size + 1;  // bm_append leaves the last byte.
  }

  // Takes in what bm_append has handed out.
  void settle(const bm_column& column) {
    if (column.next != nullptr) out_->values.truncate(column.next - out_->values.data());
  }

  uint64_t items_in(size_t size) const {
    const uint64_t item = spec_->type.item_bytes();
    if (size == 0) return 0;
    if (item == 0 || size % item != 0) {
      throw mismatch(message(size, " bytes, which is no multiple of ", item));
    }
    return size / item;
  }

  SchemaMismatch mismatch(const std::string& what) const {
    return SchemaMismatch(message("column ", quote(spec_->type.name), ": the parser wrote ", what));
  }

  const PluginColumn* spec_ = nullptr;
  Column* out_ = nullptr;
  std::array<size_t, kMostRows> sizes_;
  Buffer dropped_;
  std::exception_ptr failure_;
  size_t failed_row_ = 0;
};

Schema selected_schema(const std::vector<PluginColumn>& columns, std::span<const size_t> selected) {
  Schema schema;
  for (const size_t column : selected) schema.push_back(columns.at(column).type);
  return schema;
}

class PluginParser final : public Parser {
 public:
  PluginParser(const bm_parser& plugin, std::vector<PluginColumn> columns,
               std::span<const size_t> selected)
      : Parser(selected_schema(columns, selected)),
        plugin_(plugin),
        columns_(std::move(columns)),
        outputs_(columns_.size()) {
    for (size_t i = 0; i < selected.size(); ++i) outputs_[selected[i]] = i;
  }

  void parse(std::span<const Bytes> records, Columns out, size_t& at) const override {
    for (size_t first = 0; first < records.size(); first += kMostRows) {
      size_t row = 0;
      try {
        call(records.subspan(first, std::min(kMostRows, records.size() - first)), out, row);
      } catch (const Error&) {
        at = first + row;
        throw;
      }
    }
  }

 private:
  void call(std::span<const Bytes> records, Columns out, size_t& at) const {
    // Kept between calls, each of which takes only about a microsecond.
    thread_local std::vector<Sink> kept_sinks;
    thread_local std::vector<bm_column> kept_columns;
    kept_sinks.resize(columns_.size());
    kept_columns.resize(columns_.size());
    const std::span sinks(kept_sinks);
    const std::span columns(kept_columns);
    for (size_t i = 0; i < sinks.size(); ++i) {
      const std::optional<size_t> output = outputs_[i];
      sinks[i].open(columns_[i], output ? &out[*output] : nullptr, records.size(), columns[i]);
    }
    std::array<bm_record, kMostRows> given;  // NOLINT(*-member-init)
    std::ranges::transform(records, given.begin(),
                           [](Bytes record) { return bm_record{record.data(), record.size()}; });

    bm_batch batch{records.size(), given.data(), columns.data(), plugin_.context, kMostRows, {}};
    int status = 0;
    try {
      status = plugin_.parse(&batch);
    } catch (const std::exception& error) {
      throw Error(message("the parser threw an exception at this record or one of the next ",
                          records.size() - 1, " in the batch: ", error.what()));
    }
    for (const Sink& sink : sinks) sink.rethrow(at);
    if (batch.failed_row < records.size()) {
      at = batch.failed_row;
      throw CorruptData(batch.failure);
    }
    if (status != 0 || batch.failure[0] != '\0') {
      throw Error(message("the parser failed at this record or one of the next ",
                          records.size() - 1, " in the batch, and named none with bm_fail"));
    }
    for (size_t i = 0; i < sinks.size(); ++i) sinks[i].close(columns[i], at);
  }

  bm_parser plugin_;
  std::vector<PluginColumn> columns_;
  std::vector<std::optional<size_t>> outputs_;
};

}  // namespace

ParserPtr plugin_parser(const bm_parser& plugin, std::vector<PluginColumn> columns,
                        const std::vector<size_t>& selected) {
  if (plugin.version != BM_INTERFACE_VERSION) {
    throw Unsupported(message("the parser was built for interface version ", plugin.version,
                              ", and this batchmill has version ", BM_INTERFACE_VERSION,
                              ". Build it again against the header in bm.get_include()"));
  }
  if (plugin.columns != columns.size()) {
    throw std::invalid_argument(message("the parser writes ", plugin.columns,
                                        " columns, but the schema has ", columns.size()));
  }
  return std::make_shared<PluginParser>(plugin, std::move(columns), selected);
}

}  // namespace batchmill
