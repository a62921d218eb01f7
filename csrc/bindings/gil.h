#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <exception>

#include "base/clock.h"

namespace batchmill {

// Once the interpreter is shutting down, a daemon thread that asks for the GIL is unwound by force.
// That aborts inside py::gil_scoped_release, and would drop Python references without the GIL. So
// such a thread sleeps here until the process ends.
inline void take_gil_back(PyThreadState* state) {
  struct SleepIfUnwound {
    bool returned = false;
    ~SleepIfUnwound() {
      while (!returned) pause();
    }
  } guard;
  PyEval_RestoreThread(state);
  guard.returned = true;
}

// Runs `work` without the GIL.
template <typename Work>
void without_gil(const Work& work) {
  std::exception_ptr error;
  PyThreadState* const state = PyEval_SaveThread();
  try {
    work();
  } catch (...) {
    error = std::current_exception();
  }
  take_gil_back(state);
  if (error) std::rethrow_exception(error);
}

// Runs work(heed) without the GIL. `heed` throws what a signal's handler raises, as for Ctrl-C.
template <typename Work>
void interruptibly(const Work& work) {
  constexpr int64_t kBetweenSignalChecksNs = 50'000'000;
  PyThreadState* const state = PyThreadState_Get();
  int64_t due_ns = now_ns() + kBetweenSignalChecksNs;
  const auto heed = [&] {
    if (now_ns() < due_ns) return;
    take_gil_back(state);
    std::exception_ptr raised;
    if (PyErr_CheckSignals() != 0) raised = std::make_exception_ptr(pybind11::error_already_set());
    PyEval_SaveThread();
    if (raised) std::rethrow_exception(raised);
    due_ns = now_ns() + kBetweenSignalChecksNs;
  };
  without_gil([&] { work(heed); });
}

}  // namespace batchmill
