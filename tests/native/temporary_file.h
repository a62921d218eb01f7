#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "base/error.h"
#include "storage/file.h"

namespace batchmill {

// A file with these contents, removed when this ends.
class TemporaryFile {
 public:
  explicit TemporaryFile(Bytes contents)
      : path_(std::filesystem::temp_directory_path() / "batchmill-XXXXXX") {
    const int descriptor = mkstemp(path_.data());
    if (descriptor < 0) throw IoError(errno, path_);
    const ssize_t written = write(descriptor, contents.data(), contents.size());
    close(descriptor);
    if (written != static_cast<ssize_t>(contents.size())) throw IoError(ENOSPC, path_);
  }
  ~TemporaryFile() { unlink(path_.c_str()); }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  const std::string& path() const { return path_; }
  FilePtr open() const { return std::make_shared<File>(path_); }

 private:
  std::string path_;
};

}  // namespace batchmill
