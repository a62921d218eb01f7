#include <doctest/doctest.h>

#include <algorithm>
#include <deque>
#include <future>
#include <vector>

#include "sources/inputs.h"
#include "temporary_file.h"

namespace batchmill {
namespace {

constexpr size_t kLargestPage = 1 << 16;

// Whether the file holds nothing but `value`.
bool read_all(const File& file, uint8_t value) {
  bool right = false;
  Inputs inputs;
  inputs.run([&] {
    const Bytes bytes = inputs.bytes({&file, 0, file.size()});
    right = static_cast<size_t>(std::count(bytes.begin(), bytes.end(), value)) == file.size();
  });
  return right;
}

TEST_CASE("the slack after a file can be read, even if the file fills its last page") {
  for (const size_t size : {size_t{0}, kLargestPage - 1, kLargestPage}) {
    const TemporaryFile stored(std::vector<uint8_t>(size, 1));
    const auto mapping = stored.open()->map();
    const uint8_t* const end = mapping->bytes().data() + size;
    CHECK(std::count(end, end + kSlack, 0) == kSlack);
  }
}

TEST_CASE("threads read more files than may stay mapped") {
  const size_t limit = File::limit_mappings(3);
  std::deque<TemporaryFile> stored;
  std::vector<FilePtr> files;
  for (uint8_t value = 0; value < 12; ++value) {
    files.push_back(stored.emplace_back(std::vector<uint8_t>(5000, value)).open());
  }
  const auto read_round = [&](size_t stride) {
    bool right = true;
    for (size_t i = 0; i < 300; ++i) {
      const size_t which = i * stride % files.size();
      right = read_all(*files[which], which) && right;
      if (i % 50 == 0) files[which]->release();
    }
    return right;
  };
  std::vector<std::future<bool>> threads;
  for (const size_t stride : {1, 5, 7, 11}) {
    threads.push_back(std::async(std::launch::async, read_round, stride));
  }
  for (auto& thread : threads) CHECK(thread.get());

  const SharedMapping oldest = files[0]->map();
  for (const FilePtr& file : files) file->map();
  CHECK(oldest.entry()->holds == 1);
  File::limit_mappings(limit);
}

TEST_CASE("threads that open and drop one file share a mapping of it") {
  const TemporaryFile stored(std::vector<uint8_t>(5000, 3));
  const auto open_again_and_again = [&] {
    bool right = true;
    for (int i = 0; i < 300; ++i) {
      const FilePtr one = stored.open();
      const FilePtr other = stored.open();
      right = right && one->map().entry() == other->map().entry() && read_all(*other, 3);
    }
    return right;
  };
  std::array<std::future<bool>, 4> threads;
  for (auto& thread : threads) thread = std::async(std::launch::async, open_again_and_again);
  for (auto& thread : threads) CHECK(thread.get());
}

TEST_CASE("a file that is cut while mapped gives an error to every thread") {
  constexpr size_t kSize = (3 * kLargestPage) + 100;
  for (const size_t left : {size_t{0}, kLargestPage, kLargestPage + 1, kSize - 1}) {
    const TemporaryFile stored(std::vector<uint8_t>(kSize, 7));
    const FilePtr file = stored.open();
    REQUIRE(read_all(*file, 7));
    std::filesystem::resize_file(stored.path(), left);
    for (int i = 0; i < 2; ++i) {
      auto reading = std::async(std::launch::async, [&] { return read_all(*file, 7); });
      CHECK_THROWS_AS(reading.get(), CorruptData);
    }
  }
}

TEST_CASE("a replaced file gives the old data while mapped, and an error afterwards") {
  const TemporaryFile stored(std::vector<uint8_t>(100, 1));
  const TemporaryFile newer(std::vector<uint8_t>(100, 2));
  const FilePtr file = stored.open();
  REQUIRE(read_all(*file, 1));
  std::filesystem::last_write_time(newer.path(), std::filesystem::last_write_time(stored.path()));
  std::filesystem::rename(newer.path(), stored.path());
  CHECK(read_all(*file, 1));
  file->release();
  CHECK_THROWS_AS(read_all(*file, 1), CorruptData);
}

}  // namespace
}  // namespace batchmill
