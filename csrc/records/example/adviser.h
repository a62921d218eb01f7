#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "records/example/feature_spec.h"
#include "records/record_file.h"

namespace batchmill::example {

// Works out the `features=` argument that reads a source in full, for the error of a record that
// does not fit. The first error tries the schema on the source's records, up to a limit, so that
// one piece of advice mends every feature. Safe to share between threads.
class Adviser {
 public:
  struct Asked {
    FeatureSpec spec;
    std::string spelling;  // As Python code.
    bool inferred;
  };

  // `features` are all of the source's, selected or not. With `all_features`, the advice also
  // takes in those that they lack.
  explicit Adviser(std::vector<Asked> features = {}, bool all_features = false,
                   std::vector<std::shared_ptr<RecordFile>> files = {}, FramingPtr framing = {});
  ~Adviser();
  Adviser(const Adviser&) = delete;
  Adviser& operator=(const Adviser&) = delete;

  // Sentences on how to read `key`, at which `record` failed, and all the other features. They end
  // with `features={...}` unless no spec reads `key`.
  std::string advise(std::string_view key, Bytes record) const;

  std::string schema_name(std::string_view key) const;

 private:
  struct Findings;

  const Findings& findings() const;
  void examine_files(Findings& found) const;
  void examine(Bytes record, Findings& found) const;

  std::vector<Asked> features_;
  bool all_features_;
  std::vector<std::shared_ptr<RecordFile>> files_;
  FramingPtr framing_;
  // Owned. It has no lock, which a fork could leave held; of threads that race, the first wins.
  mutable std::atomic<const Findings*> findings_{nullptr};
};

using AdviserPtr = std::shared_ptr<Adviser>;

}  // namespace batchmill::example
