#include "json/framing.h"

#include <deque>
#include <unordered_map>

#include "json/document.h"
#include "records/walk.h"

namespace batchmill::json {
namespace {

// An object with more keys than these is a mapping of the user's, and no struct.
constexpr size_t kMostKeys = 256;
constexpr size_t kMostPlaces = 20'000;
constexpr size_t kDeepestColumn = 10;
constexpr uint64_t kLookedAhead = 4 << 20;

// A place in the objects, and what has stood there.
struct Place {
  std::string key;
  uint32_t seen = 0;
  uint64_t objects = 0;
  uint64_t members = 0;  // How many of its parent's objects have had it.
  uint64_t latest_object = 0;
  Place* item = nullptr;
  std::vector<Place*> fields{};
  std::unordered_map<std::string_view, Place*> by_key{};
};

class Survey {
 public:
  void add(yyjson_val* row) { add(places_.front(), row, 0); }

  std::string describe() const {
    Buffer out;
    describe(places_.front(), out);
    return std::string(as_text(out.bytes()));
  }

 private:
  static uint32_t kind_of(yyjson_val* value) {
    if (yyjson_is_str(value)) return kString;
    if (yyjson_is_uint(value)) return yyjson_get_uint(value) > INT64_MAX ? kAboveInt64 : kNatural;
    if (yyjson_is_sint(value)) return kNegative;
    if (yyjson_is_ctn(value)) return yyjson_is_arr(value) ? kList : kObject;
    if (yyjson_is_null(value)) return kNull;
    if (yyjson_is_bool(value)) return kBool;
    return is_huge_integer(value) ? kIrregular : kFloat;
  }

  void add(Place& place, yyjson_val* value, size_t depth) {  // NOLINT(misc-no-recursion)
    place.seen |= kind_of(value);
    if (!yyjson_is_ctn(value) || (place.seen & kIrregular) != 0) return;
    if (depth == kDeepestColumn) place.seen |= kIrregular;
    place.objects += yyjson_is_obj(value) ? 1 : 0;
    yyjson_val* member = unsafe_yyjson_get_first(value);
    for (size_t i = 0; i < yyjson_get_len(value) && (place.seen & kIrregular) == 0; ++i) {
      Place* inner = nullptr;
      if (yyjson_is_arr(value)) {
        inner = place.item = place.item != nullptr ? place.item : &places_.emplace_back();
      } else if (inner = field_of(place, text_of(member++), i); inner != nullptr) {
        inner->members +=
            std::exchange(inner->latest_object, place.objects) != place.objects ? 1 : 0;
      } else if (depth == 0) {
        throw Unsupported(message("its objects have over ", kMostPlaces,
                                  " different keys. Put those under one key"));
      } else {
        place.seen |= kIrregular;
        return;
      }
      add(*inner, member, depth + 1);
      member = unsafe_yyjson_get_next(member);
    }
  }

  // Null if there is no room for it.
  Place* field_of(Place& object, std::string_view key, size_t position) {
    if (position < object.fields.size() && object.fields[position]->key == key)
      return object.fields[position];
    if (const auto found = object.by_key.find(key); found != object.by_key.end())
      return found->second;
    const bool is_root = &object == &places_.front();
    if (is_root ? object.fields.size() == kMostPlaces
                : object.fields.size() == kMostKeys || places_.size() > kMostPlaces)
      return nullptr;
    Place* const field = object.fields.emplace_back(&places_.emplace_back(Place{std::string(key)}));
    return object.by_key[field->key] = field;
  }

  static void describe(const Place& place, Buffer& out,
                       bool is_absent = false) {  // NOLINT(misc-no-recursion)
    const auto put = [&](std::string_view text) { out.append(as_bytes(text)); };
    const bool is_regular = (place.seen & kIrregular) == 0;
    put('[' + std::to_string(place.seen | (is_absent ? uint32_t{kNull} : 0)) + ',');
    place.item != nullptr&& is_regular ? describe(*place.item, out) : put("null");
    put(",{");
    for (const Place* const field :
         std::span(place.fields).first(is_regular ? place.fields.size() : 0)) {
      if (field != place.fields.front()) put(",");
      yyjson_val key{(field->key.size() << YYJSON_TAG_BIT) | YYJSON_TYPE_STR,
                     {.str = field->key.data()}};
      write(&key, out);
      put(":");
      describe(*field, out, field->members < place.objects);
    }
    put("}]");
  }

  std::deque<Place> places_{1};
};

void refuse_array(Scroll& data) {
  const std::string_view start = as_text(data.at(0, 256));
  if (const size_t first = start.find_first_not_of(" \t\r\n\xef\xbb\xbf");
      first < start.size() && start[first] == '[') {
    throw Unsupported(
        "it is one JSON array, or lines of them, where each line should be an object. Convert it "
        "with `jq -c '.[]'`, or give bm.Arrow what polars.read_json reads");
  }
}

// For a first line that is no JSON by itself.
void refuse_indented(Scroll& data, Span line, Document& document) {
  const Bytes text = data.at(line.offset, kLookedAhead);
  if (text.size() <= line.size + 2) return;
  try {
    if (as_text(text.first(line.size)) != "{") {
      if (!yyjson_is_obj(document.parse(text, true)) || document.bytes_read() <= line.size) return;
    }
  } catch (const CorruptData&) {
    return;
  }
  throw Unsupported(
      "its objects are printed over several lines, where each should be on one. Convert it with "
      "`jq -c .`");
}

class JsonLines final : public WalkedFraming {
 public:
  JsonLines() : WalkedFraming(true) {}

 private:
  void find(Walk& walk, bool skip, const Stop& stop) const override {
    Document document;
    Survey survey;
    Lines lines(walk.data(), 0, kLongestLine);
    refuse_array(walk.data());
    bool is_first = true;
    for (std::optional<std::string_view> line; (line = lines.next()); is_first = false) {
      stop.throw_if_requested();
      if (walk.is_broken_at(lines.span().offset + line->size())) break;
      try {
        survey.add(row_of(*line, document));
        walk.add(lines.span());
      } catch (CorruptData& error) {
        if (is_first) refuse_indented(walk.data(), lines.span(), document);
        error.at(message("line ", lines.number()));
        if (!skip)
          throw CorruptData(message(error.what(), ". on_error=\"skip\" leaves out such lines"));
        if (walk.index().takes_note()) walk.index().note_damage(error.what());
      } catch (Error& error) {
        error.at(message("line ", lines.number()));
        throw;
      }
    }
    walk.index().note_finding(survey.describe());
  }

  static yyjson_val* row_of(std::string_view line, Document& document) {
    if (line.size() > kLongestLine)
      throw Unsupported(message("it is longer than the limit of ", kLongestLine >> 20, " MiB"));
    yyjson_val* const row = document.parse(as_bytes(line));
    if (!yyjson_is_obj(row)) throw CorruptData("it holds no object");
    if (document.depth(kDeepest + 1) > kDeepest)
      throw Unsupported(message("it nests deeper than the limit of ", kDeepest));
    return row;
  }
};

}  // namespace

FramingPtr lines_framing() { return std::make_shared<JsonLines>(); }

}  // namespace batchmill::json
