#pragma once

#include <new>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

namespace batchmill {

// Joins anything that a stream can print.
template <typename... Parts>
[[gnu::cold, gnu::noinline]] std::string message(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

// Text from a file in double quotes, with control characters escaped and a long tail cut.
std::string quote(std::string_view text);

// What is wrong with the data. Each layer that knows more of the place catches it, adds that with
// `at` and throws it on, so the user reads: file, record, offset, column, cause.
class Error : public std::exception {
 public:
  explicit Error(std::string cause) : text_(std::move(cause)) {}
  const char* what() const noexcept override { return text_.c_str(); }
  void at(const std::string& place) { text_ = place + ": " + text_; }

 private:
  std::string text_;
};

class CorruptData : public Error {
  using Error::Error;
};

class SchemaMismatch : public Error {
  using Error::Error;
};

class Unsupported : public Error {
  using Error::Error;
};

// A remote file is not the one that was opened. It becomes a CorruptDataError, but is no Error
// here: no place in the file is to blame, and no scan may skip it.
class Replaced : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A task has met a row that only Python can read. It is run again on the thread that wants it.
class NeedsCaller : public std::exception {};

// It becomes a MemoryError with this text.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::string text) : text_(std::move(text)) {}
  const char* what() const noexcept override { return text_.c_str(); }

 private:
  std::string text_;
};

// A failed system call. It becomes the OSError of its errno.
class IoError : public std::runtime_error {
 public:
  IoError(int code, std::string path, const std::string& advice = "")
      : std::runtime_error(std::generic_category().message(code) + advice),
        code_(code),
        path_(std::move(path)) {}
  int code() const { return code_; }
  const std::string& path() const { return path_; }

 private:
  int code_;
  std::string path_;
};

}  // namespace batchmill
