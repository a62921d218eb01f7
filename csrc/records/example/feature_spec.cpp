#include "records/example/feature_spec.h"

#include <algorithm>

#include "base/error.h"

namespace batchmill::example {

std::string Advice::read_as_var_len(std::string_view key, std::string_view dtype,
                                    bool is_list) const {
  std::string cured = message("bm.VarLen(", quote(dtype), ")");
  if (is_list) cured = message("bm.Sequence(", cured, ")");
  std::string text = message("Read it with features={", quote(key), ": ", cured);
  for (const Spelling& other : features) {
    if (other.key != key) text += message(", ", quote(other.key), ": ", other.spec);
  }
  return text + "}";
}

std::string Advice::schema_name(std::string_view key) const {
  const bool given = std::any_of(features.begin(), features.end(), [&](const Spelling& feature) {
    return feature.key == key && !feature.inferred;
  });
  return given ? "the schema" : "the schema (inferred from a sample)";
}

}  // namespace batchmill::example
