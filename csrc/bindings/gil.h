#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include <exception>

namespace batchmill {

// Runs `work` without the GIL.
//
// Once the interpreter is shutting down, a daemon thread that asks for the GIL is unwound by force.
// That aborts inside py::gil_scoped_release, and would drop Python references without the GIL. So
// such a thread is parked here until the process ends.
template <typename Work>
void without_gil(const Work& work) {
  struct ParkIfUnwound {
    bool returned = false;
    ~ParkIfUnwound() {
      while (!returned) pause();
    }
  };

  std::exception_ptr error;
  PyThreadState* const state = PyEval_SaveThread();
  try {
    work();
  } catch (...) {
    error = std::current_exception();
  }
  ParkIfUnwound guard;
  PyEval_RestoreThread(state);
  guard.returned = true;
  if (error) std::rethrow_exception(error);
}

}  // namespace batchmill
