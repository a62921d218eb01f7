#include "storage/descriptor.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"

namespace batchmill {

Descriptor::Descriptor(const std::string& location, const std::string& path, int flags)
    : path_(path), number_(open(location.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0600)) {
  if (number_ < 0) throw IoError(errno, path_);
}

Descriptor::~Descriptor() { close(number_); }

struct stat Descriptor::status() const {
  struct stat status{};
  if (fstat(number_, &status) != 0) throw IoError(errno, path_);
  return status;
}

bool Descriptor::read(uint64_t offset, std::span<uint8_t> out) const {
  while (!out.empty()) {
    const ssize_t count = pread(number_, out.data(), out.size(), static_cast<off_t>(offset));
    if (count == 0) return false;
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw IoError(errno, path_);
    offset += count;
    out = out.subspan(count);
  }
  return true;
}

bool Descriptor::write(uint64_t offset, std::span<const uint8_t> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = pwrite(number_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count <= 0) return false;
    offset += count;
    bytes = bytes.subspan(count);
  }
  return true;
}

void Descriptor::read_ahead([[maybe_unused]] uint64_t offset,
                            [[maybe_unused]] uint64_t size) const {
#ifdef POSIX_FADV_WILLNEED
  posix_fadvise(number_, static_cast<off_t>(offset), static_cast<off_t>(size), POSIX_FADV_WILLNEED);
#endif
}

int64_t modified_ns(const struct stat& status) {
#ifdef __APPLE__
  const timespec modified = status.st_mtimespec;
#else
  const timespec modified = status.st_mtim;
#endif
  return (modified.tv_sec * 1'000'000'000) + modified.tv_nsec;
}

void throw_changed(const std::string& path) {
  throw CorruptData(message(path, ": the file was cut, changed or replaced after it was opened. ",
                            "Open the source again to read what is there now"));
}

}  // namespace batchmill
