#include "storage/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/fork.h"
#include "base/key_map.h"

namespace batchmill {
namespace {

// Both are guarded by Table::kMappings. Linux allows a process 65,530 mappings of all kinds.
size_t mapping_limit = 16'384;
std::list<const File*>& mapped_files() {
  static auto* const oldest_first = new std::list<const File*>;
  return *oldest_first;
}

File::Stamp stamp_of(const struct stat& status) {
#ifdef __APPLE__
  const timespec modified = status.st_mtimespec;
#else
  const timespec modified = status.st_mtim;
#endif
  return {static_cast<uint64_t>(status.st_size),
          (modified.tv_sec * 1'000'000'000) + modified.tv_nsec};
}

class Descriptor {
 public:
  explicit Descriptor(const File& file)
      : number_(open(file.location().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (number_ < 0) throw IoError(errno, file.path());
  }
  ~Descriptor() { close(number_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  int number() const { return number_; }

 private:
  int number_;
};

}  // namespace

File::File(std::string path) : path_(std::move(path)), key_(unique_keys(1)) {
  struct stat status{};
  if (stat(path_.c_str(), &status) != 0) throw IoError(errno, path_);
  if (S_ISDIR(status.st_mode)) throw IoError(EISDIR, path_);
  if (!S_ISREG(status.st_mode)) throw IoError(EINVAL, path_, " (only regular files can be mapped)");
  location_ = std::filesystem::absolute(path_);
  stamp_ = stamp_of(status);
  inode_ = status.st_ino;
}

File::File(std::string path, std::string location, Stamp stamp)
    : path_(std::move(path)), location_(std::move(location)), stamp_(stamp), key_(unique_keys(1)) {}

File::~File() { release(); }

std::shared_ptr<const Mapping> File::map() const {
  if (const auto lock = lock_table(Table::kMappings); mapping_) return mapping_;

  const Descriptor descriptor(*this);
  struct stat status{};
  if (fstat(descriptor.number(), &status) != 0) throw IoError(errno, path_);
  uint64_t inode = 0;
  const bool replaced = !inode_.compare_exchange_strong(inode, status.st_ino) &&
                        inode != static_cast<uint64_t>(status.st_ino);
  if (replaced || stamp_of(status) != stamp_) throw_changed();
  auto fresh = std::make_shared<const Mapping>(descriptor.number(), size(), path_);

  std::vector<std::shared_ptr<const Mapping>> evicted;  // Unmapped after the lock is let go.
  const auto lock = lock_table(Table::kMappings);
  if (mapping_) return mapping_;
  auto& files = mapped_files();
  for (; !files.empty() && files.size() >= mapping_limit; files.pop_front()) {
    evicted.push_back(std::move(files.front()->mapping_));
  }
  place_ = files.insert(files.end(), this);
  mapping_ = std::move(fresh);
  return mapping_;
}

void File::check(const Mapping& mapping, size_t among) const {
  if (const int64_t start = now_ns(); start >= next_stat_ns_.load(std::memory_order_relaxed)) {
    // A file that was deleted or renamed over lives on unchanged in the mapping.
    struct stat status{};
    if (stat(location_.c_str(), &status) == 0 && status.st_ino == inode_ &&
        stamp_of(status) != stamp_) {
      written_to_ = true;
    }
    // The cap keeps a call that was merely descheduled from opening a long gap.
    constexpr int64_t kLongestStatNs = 500'000;
    const int64_t cost = std::min(now_ns() - start, kLongestStatNs);
    next_stat_ns_.store(start + (20 * cost * static_cast<int64_t>(among)),
                        std::memory_order_relaxed);
  }
  if (written_to_ || !mapping.intact()) throw_changed();
}

void File::release() const {
  std::shared_ptr<const Mapping> released;
  const auto lock = lock_table(Table::kMappings);
  if (mapping_) mapped_files().erase(place_);
  released = std::move(mapping_);
}

size_t File::limit_mappings(size_t limit) {
  const auto lock = lock_table(Table::kMappings);
  return std::exchange(mapping_limit, limit);
}

void File::throw_changed() const {
  throw CorruptData(message(path_, ": the file was cut, changed or replaced after it was opened, ",
                            "or its disk failed. Open the source again to read what is there now"));
}

}  // namespace batchmill
