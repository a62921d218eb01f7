// The queue of fetches and the disk cache, as the Python client that fills them sees them.

#include <pybind11/stl.h>

#include "base/error.h"
#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "bindings/gil.h"
#include "storage/fetch.h"

namespace batchmill {
namespace {

// Workers have no Python state, and never come to hold the GIL here.
void sleep_without_gil(const std::function<void()>& sleep) {
  if (PyGILState_GetThisThreadState() == nullptr || PyGILState_Check() == 0) return sleep();
  without_gil(sleep);
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

// It does not keep the fetch alive, so the client can tell when nobody wants it any more.
struct Job {
  std::weak_ptr<Fetch> fetch;
  uint64_t file_key;
  uint64_t offset;
  uint64_t size;
  bool urgent;
  FetchCounts counts;

  py::object buffer() const {
    using Kept = std::shared_ptr<Buffer>;
    const FetchPtr wanted = fetch.lock();
    if (!wanted) return py::none();
    auto kept = std::make_unique<Kept>(wanted->buffer());
    const py::capsule owner(
        kept.get(), [](void* own) { const std::unique_ptr<Kept> freed(static_cast<Kept*>(own)); });
    Buffer& bytes = **kept.release();
    return py::array_t<uint8_t>(static_cast<ssize_t>(bytes.size()), bytes.data(), owner);
  }

  void finish(std::exception_ptr error) const {
    if (const FetchPtr wanted = fetch.lock()) wanted->finish(counts, std::move(error));
  }
};

std::vector<Job> take_jobs() {
  std::vector<Job> jobs;
  for (const FetchPtr& fetch : fetch_queue::take()) {
    jobs.push_back({fetch, fetch->file_key(), fetch->offset(), fetch->size(), fetch->urgent(), {}});
  }
  return jobs;
}

Shelf::Stretches take(const Shelf& shelf, uint64_t offset, const py::buffer& out) {
  const py::buffer_info view = out.request(true);
  Shelf::Stretches gaps;
  without_gil([&] {
    gaps = shelf.take(offset, {static_cast<uint8_t*>(view.ptr), static_cast<size_t>(view.size)});
  });
  return gaps;
}

bool put(const Shelf& shelf, uint64_t offset, const py::object& data) {
  const BorrowedBytes borrowed(data);
  bool is_written = false;
  without_gil([&] { is_written = shelf.put(offset, borrowed.bytes()); });
  return is_written;
}

}  // namespace

void bind_fetches(py::module_& module) {
  py::class_<Shelf, std::shared_ptr<Shelf>>(module, "Shelf")
      .def(py::init<std::string, uint64_t, uint32_t>())
      .def("set_direct", [](Shelf& shelf, bool is_direct) { shelf.is_direct = is_direct; })
      .def("take", &take)
      .def("put", &put)
      .def("gaps", &Shelf::gaps)
      .def("exists", &Shelf::exists)
      .def("create", &Shelf::create)
      .def("empty_bytes", &Shelf::empty_bytes)
      .def("touch", &Shelf::touch);
  module.attr("GRAIN") = Shelf::kGrain;

  py::class_<FetchCounts>(module, "FetchCounts")
      .def(py::init<>())
      .def_readwrite("bytes", &FetchCounts::bytes)
      .def_readwrite("requests", &FetchCounts::requests)
      .def_readwrite("retries", &FetchCounts::retries)
      .def_readwrite("cache_hits", &FetchCounts::cache_hits)
      .def_readwrite("ns", &FetchCounts::ns);

  py::class_<Job>(module, "Job")
      .def_readonly("file_key", &Job::file_key)
      .def_readonly("offset", &Job::offset)
      .def_readonly("size", &Job::size)
      .def_readonly("urgent", &Job::urgent)
      .def_readonly("counts", &Job::counts)
      .def("buffer", &Job::buffer)
      .def("succeed", [](const Job& job) { job.finish(nullptr); })
      .def("fail",
           [](const Job& job, int code, const std::string& path, const std::string& cause) {
             job.finish(std::make_exception_ptr(IoError(code, path, ": " + cause)));
           })
      .def("refuse", [](const Job& job, const std::string& text) {
        job.finish(std::make_exception_ptr(Replaced(text)));
      });

  module.def("open_jobs", [] { return fetch_queue::open(&sleep_without_gil); });
  module.def("take_jobs", &take_jobs);
  module.attr("FORKED") = fetch_queue::kForked;
}

}  // namespace batchmill
