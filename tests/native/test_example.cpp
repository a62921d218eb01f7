#include <doctest/doctest.h>

#include "base/error.h"
#include "columns/batch.h"
#include "records/example/parser.h"

namespace batchmill::example {
namespace {

using namespace std::string_literals;
using Integers = std::vector<int64_t>;

std::string field(int number, const std::string& content) {
  std::string head(1, static_cast<char>(wire::tag(number, wire::kDelimited)));
  size_t size = content.size();
  for (; size >= 0x80; size >>= 7) head += static_cast<char>(size | 0x80);
  return head + static_cast<char>(size) + content;
}

std::string integers(const std::string& packed) { return field(3, field(1, packed)); }

std::string entry(const std::string& key, const std::string& feature) {
  return field(1, field(1, key) + field(2, feature));
}

std::string record(const std::string& feature) { return field(1, entry("x", feature)); }

FeatureSpec var_len() {
  FeatureSpec spec;
  spec.type = {"x", Scalar::kInt64, {}, 1, false, ""};
  spec.kind = Kind::kInt64;
  return spec;
}

FeatureSpec scalar() {
  FeatureSpec spec = var_len();
  spec.type.depth = 0;
  spec.count = 1;
  return spec;
}

Integers parse(const FeatureSpec& spec, const std::vector<std::string>& records, size_t& at) {
  std::vector<Buffer> copies(records.size());
  std::vector<Bytes> views;
  for (size_t i = 0; i < records.size(); ++i) {
    copies[i].append(as_bytes(records[i]));
    views.push_back(copies[i].bytes());
  }
  Column column;
  ExampleParser({spec}, std::make_shared<Adviser>(), false).parse(views, {&column, 1}, at);
  return {column.values.as<int64_t>().begin(), column.values.as<int64_t>().end()};
}

Integers parse(const std::string& one, const FeatureSpec& spec = var_len()) {
  size_t at = 0;
  return parse(spec, {one}, at);
}

TEST_CASE("every encoding that protobuf allows gives the same values") {
  const std::string usual = integers("\1\2\3");
  const std::string unknown = "\x28\x05\x33\x08\x01\x34\x3d....";  // A varint, a group, a fixed32.
  for (const std::string& encoded : {
           record(usual),
           record(field(3, "\x08\1\x08\2\x08\3")),
           record(field(3, field(1, "\1") + "\x08\2" + field(1, "\3"))),
           record(integers("\1") + integers("\2\3")),
           record(field(1, field(1, "replaced")) + usual),
           record(integers("\x81\0\2\3"s)),
           record(unknown + usual) + unknown,
           field(1, field(1, field(2, usual) + field(1, "x"))),
           field(1, entry("x", integers("\7")) + entry("xx", usual)) + record(usual),
       }) {
    CHECK(parse(encoded) == Integers{1, 2, 3});
  }
}

TEST_CASE("lists parse at the sizes where their length takes another byte") {
  for (const size_t around : {128, 16'384}) {
    for (size_t size = around - 24; size <= around; ++size) {
      REQUIRE(parse(record(integers(std::string(size, '\5')))) == Integers(size, 5));
    }
  }
}

TEST_CASE("a lone integer of any width is read exactly") {
  for (size_t width = 1; width <= 10; ++width) {
    const std::string packed = std::string(width - 1, '\x80') + '\1';
    const auto expected = static_cast<int64_t>(uint64_t{1} << (7 * (width - 1)));
    CHECK(parse(record(integers(packed)), scalar()) == Integers{expected});
  }
}

TEST_CASE("a record that is cut anywhere is corrupt") {
  const std::string whole = record(integers("\1\x82\1"));
  for (size_t size = 1; size < whole.size(); ++size) {
    CHECK_THROWS_AS(parse(whole.substr(0, size)), CorruptData);
  }
  CHECK_THROWS_AS(parse(record(integers("\1\x82"))), CorruptData);
}

TEST_CASE("groups nested without end do not exhaust the stack") {
  CHECK_THROWS_AS(parse(std::string(1'000'000, '\x33')), CorruptData);
}

TEST_CASE("the record that does not fit its spec is the one blamed") {
  const std::string good = record(integers("\1"));
  for (const std::string& bad : {record(integers("\1\2")), record(field(1, "")), field(1, "")}) {
    size_t at = 0;
    CHECK_THROWS_AS(parse(scalar(), {good, good, bad, good}, at), SchemaMismatch);
    CHECK(at == 2);
  }
}

}  // namespace
}  // namespace batchmill::example
