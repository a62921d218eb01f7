#include "storage/file_list.h"

#include "base/rows.h"
#include "storage/descriptor.h"

namespace batchmill {
namespace {

class Joined final : public File {
 public:
  explicit Joined(FileList list) : File(list.name, list.bounds.back()), list_(std::move(list)) {}

  void read(uint64_t offset, std::span<uint8_t> out) const override {
    for_each_file({offset, out.size()}, [&](size_t file, const Descriptor& opened, Range bytes) {
      const bool is_whole = opened.read(bytes.first, take_first(out, bytes.count));
      const struct stat status = opened.status();
      if (!is_whole || list_.bounds[file] + status.st_size != list_.bounds[file + 1] ||
          (!list_.times.empty() && modified_ns(status) != list_.times[file])) {
        throw_changed(std::string(list_.path(file)));
      }
    });
  }

  void read_ahead(uint64_t offset, uint64_t size) const override {
    for_each_file({offset, size}, [](size_t /*file*/, const Descriptor& opened, Range bytes) {
      opened.read_ahead(bytes.first, bytes.count);
    });
  }

 private:
  template <typename Visit>
  void for_each_file(Range wanted, const Visit& visit) const {
    for_each_part(list_.bounds, {&wanted, 1}, [&](size_t file, Range bytes) {
      const std::string path(list_.path(file));
      visit(file, Descriptor(path.starts_with('/') ? path : list_.folder + "/" + path, path),
            bytes);
    });
  }

  FileList list_;
};

}  // namespace

FilePtr joined(FileList list) { return std::make_shared<Joined>(std::move(list)); }

}  // namespace batchmill
