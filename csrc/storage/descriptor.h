#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdint>
#include <span>
#include <string>

namespace batchmill {

// An open local file. One that it creates is private. Errors are IoError, and name `path`.
class Descriptor {
 public:
  Descriptor(const std::string& location, const std::string& path, int flags = O_RDONLY);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }
  struct stat status() const;

  // Gives false if the file ends first.
  bool read(uint64_t offset, std::span<uint8_t> out) const;
  // Gives false if there is no room for all of it.
  bool write(uint64_t offset, std::span<const uint8_t> bytes) const;
  // Has the system start reading, where it can be asked to.
  void read_ahead(uint64_t offset, uint64_t size) const;

 private:
  const std::string& path_;
  int number_;
};

int64_t modified_ns(const struct stat& status);

[[noreturn]] void throw_changed(const std::string& path);

}  // namespace batchmill
