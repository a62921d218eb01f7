#include "json/parser.h"

#include <algorithm>
#include <charconv>
#include <deque>
#include <limits>
#include <map>

#include "columns/cast.h"
#include "json/document.h"
#include "memory/streaming.h"

namespace batchmill::json {
namespace {

constexpr size_t kFetchedAhead = 8 << 10;

// A place in the objects that some column's path passes.
struct Waypoint {
  size_t level = 0;              // How many lists it lies in.
  std::vector<size_t> own{};     // The columns whose values stand here.
  std::vector<size_t> inside{};  // Those that need a list here.
  Waypoint* item = nullptr;
  std::map<std::string, Waypoint*, std::less<>> fields{};
  size_t number = 0;
};

Schema schema_of(const std::vector<Wanted>& columns) {
  Schema schema;
  for (const Wanted& column : columns) schema.push_back(column.output.type);
  return schema;
}

[[noreturn]] void throw_changed() {
  throw CorruptData(
      "it is not as it was when the file was indexed. `touch` the file, and open the source again");
}

template <typename Number>
void append_number(Number number, Scalar from, Scalar to, Buffer& out) {
  if (from == to) return out.push(number);
  const Bytes bytes(reinterpret_cast<const uint8_t*>(&number), sizeof(number));
  if (cast(from, bytes, to, out.extend(size_of(to))) == 0)
    throw SchemaMismatch("it " + describe_misfit(from, bytes, 0, to));
}

template <typename Integer>
void append_integer(Integer number, Scalar from, const Wanted& column, Buffer& out) {
  const Scalar to = column.output.type.scalar;
  if (to == Scalar::kFloat64 && !column.rounds &&
      static_cast<__int128_t>(static_cast<double>(number)) != number) {
    throw SchemaMismatch(message("it has the integer ", number,
                                 " among floats, which would round it. Give the column a dtype"));
  }
  append_number(number, from, to, out);
}

void append_value(yyjson_val* value, const Wanted& column, Column& out) {
  const ColumnType& type = column.output.type;
  if (type.is_bytes) {
    const size_t before = out.values.size();
    if (value == nullptr) {
      out.values.append(as_bytes(column.output.stand_in));
    } else if (column.as_text) {
      write(value, out.values);
    } else if (yyjson_is_str(value)) {
      append_streaming(out.values, as_bytes(text_of(value)));
    } else {
      throw_changed();
    }
    out.end_list(0, out.values.size() - before);
  } else if (value == nullptr) {
    out.values.append(as_bytes(column.output.stand_in));
  } else if (yyjson_is_uint(value) && yyjson_get_uint(value) > INT64_MAX) {
    append_integer(yyjson_get_uint(value), Scalar::kUInt64, column, out.values);
  } else if (yyjson_is_int(value)) {
    append_integer(yyjson_get_sint(value), Scalar::kInt64, column, out.values);
  } else if (yyjson_is_real(value)) {
    append_number(yyjson_get_real(value), Scalar::kFloat64, type.scalar, out.values);
  } else if (yyjson_is_bool(value)) {
    append_number(yyjson_get_bool(value), Scalar::kBool, type.scalar, out.values);
  } else if (yyjson_is_raw(value)) {  // It is too large, or is spelled out.
    const std::string_view text = text_of(value);
    double number = std::numeric_limits<double>::infinity() * (text.starts_with('-') ? -1 : 1);
    std::from_chars(text.begin(), text.end(), number);
    append_number(number, Scalar::kFloat64, type.scalar, out.values);
  } else {
    throw_changed();
  }
}

class JsonParser final : public Parser {
 public:
  explicit JsonParser(std::vector<Wanted> columns)
      : Parser(schema_of(columns)), columns_(std::move(columns)) {
    for (size_t number = 0; number < columns_.size(); ++number) {
      const Wanted& column = columns_[number];
      Waypoint* waypoint = &waypoints_.front();
      for (const std::optional<std::string>& key : column.path) {
        if (!key && column.output.flag == waypoint->level) break;
        if (!key) waypoint->inside.push_back(number);
        Waypoint*& next = key ? waypoint->fields[*key] : waypoint->item;
        if (next == nullptr)
          next = &waypoints_.emplace_back(
              Waypoint{.level = waypoint->level + (key ? 0 : 1), .number = waypoints_.size()});
        waypoint = next;
      }
      waypoint->own.push_back(number);
      lists_.push_back(waypoint->level);
    }
  }

  void parse(std::span<const Bytes> records, Columns out, size_t& at) const override {
    if (columns_.empty()) return;
    Document document;
    Row row{std::vector<yyjson_val*>(waypoints_.size()), std::vector<Column>(columns_.size()), out};
    for (at = 0; at < records.size(); ++at) {
      if (at + 1 < records.size())
        prefetch(records[at + 1].data(), std::min(records[at + 1].size(), kFetchedAhead));
      visit(waypoints_.front(), document.parse(records[at]), row);
      for (size_t i = 0; i < columns_.size(); ++i) {
        if (const auto& shaping = columns_[i].output.shaping) {
          blaming(i, [&] {
            shaping->apply(row.unshaped[i], lists_[i], size_of(schema()[i].scalar), 1, out[i]);
          });
          row.unshaped[i].clear();
        }
      }
    }
  }

 private:
  struct Row {
    std::vector<yyjson_val*> values;  // By waypoint.
    std::vector<Column> unshaped;
    Columns out;
  };

  template <typename Task>
  void blaming(size_t column, const Task& task) const {
    try {
      task();
    } catch (Error& error) {
      error.at("column " + quote(schema()[column].name));
      throw;
    }
  }

  Column& target(size_t column, Row& row) const {
    return columns_[column].output.shaping ? row.unshaped[column] : row.out[column];
  }

  // `value` is null where a key is absent.
  void visit(const Waypoint& waypoint, yyjson_val* value,
             Row& row) const {  // NOLINT(misc-no-recursion)
    if (yyjson_is_null(value)) value = nullptr;
    for (const size_t number : waypoint.own) {
      const Wanted& column = columns_[number];
      if (column.output.flag) {
        row.out[number].values.push(value != nullptr);
        continue;
      }
      blaming(number, [&] {
        if (value == nullptr) column.output.check_missing(waypoint.level);
        append_value(value, column, target(number, row));
      });
    }
    if (waypoint.item != nullptr) visit_list(waypoint, value, row);
    if (waypoint.fields.empty()) return;
    if (value != nullptr && !yyjson_is_obj(value)) throw_changed();
    yyjson_obj_iter members = yyjson_obj_iter_with(value);
    // Of a key that is there twice, the last counts.
    while (yyjson_val* const key = yyjson_obj_iter_next(&members)) {
      if (const auto found = waypoint.fields.find(text_of(key)); found != waypoint.fields.end())
        row.values[found->second->number] = yyjson_obj_iter_get_val(key);
    }
    for (const auto& [key, field] : waypoint.fields)
      visit(*field, std::exchange(row.values[field->number], nullptr), row);
  }

  void visit_list(const Waypoint& waypoint, yyjson_val* list,
                  Row& row) const {  // NOLINT(misc-no-recursion)
    if (list != nullptr && !yyjson_is_arr(list)) throw_changed();
    for (const size_t number : waypoint.inside) {
      const tables::Output& output = columns_[number].output;
      if (list == nullptr && !output.flag)
        blaming(number, [&] { output.check_missing(waypoint.level); });
      target(number, row)
          .end_list(lists_[number] + (output.type.is_bytes ? 1 : 0) - 1 - waypoint.level,
                    yyjson_arr_size(list));
    }
    yyjson_arr_iter items = yyjson_arr_iter_with(list);
    while (yyjson_val* const item = yyjson_arr_iter_next(&items)) visit(*waypoint.item, item, row);
  }

  std::vector<Wanted> columns_;
  std::vector<size_t> lists_;  // How many each column's values lie in.
  std::deque<Waypoint> waypoints_{1};
};

}  // namespace

ParserPtr parser(std::vector<Wanted> columns) {
  return std::make_shared<JsonParser>(std::move(columns));
}

}  // namespace batchmill::json
