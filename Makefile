# Every target sets up what it needs in .venv, from nothing but Python 3.11+ and a C++20 compiler.

PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

CPP_FILES = $(shell find csrc tests examples benchmarks python -name '*.cpp' -o -name '*.h')
FUZZERS ?= frames example compressed filters index published tar images tables json audio
FUZZ_SECONDS ?= 600
JOBS ?= 2
STACKS ?= 0:30000
# The tests and the benchmarks run the codecs that a wheel has.
BUILD_OPTIONS = -C cmake.define.BATCHMILL_PROBES=ON -C cmake.define.BATCHMILL_SYSTEM_CODECS=OFF

# The quick tests that need neither TensorFlow, Ray nor a server.
CORE_TESTS = -m "not integration" $(addprefix tests/,base codec order loader sources release \
  streams/test_cache.py streams/test_mapping.py streams/test_regrouping.py streams/test_stream.py \
  formats/custom formats/hdf5 formats/numpy formats/test_arrays.py formats/test_tar.py \
  formats/tfrecord/test_features.py formats/tfrecord/test_writer.py \
  storage/test_paths.py storage/test_shards.py faults/test_changing_files.py \
  pytorch/test_loader.py pytorch/test_device.py test_columns.py test_structure.py)

# What `make test-versions` takes from conda-forge. It has no torch for a Python without the GIL.
VERSIONS ?= lowest 3.12 3.13 3.14 3.14t
WHEELS_lowest = "numpy==1.26.*" "h5py==3.12.*" "pyarrow==16.*"
PACKAGES_lowest = python=3.11 pytorch-cpu=2.3 numpy=1.26
PACKAGES_3.12 = python=3.12 pytorch-cpu
PACKAGES_3.13 = python=3.13 pytorch-cpu
PACKAGES_3.14 = python=3.14 pytorch-cpu
PACKAGES_3.14t = python-freethreading=3.14
CONDA_CREATE = $(firstword $(shell command -v micromamba || command -v mamba) conda) \
  create --quiet --yes --channel conda-forge --prefix $(CURDIR)/$@

.PHONY: test-native test-asan test-tsan test-aarch64 fuzz fuzz-cache build-asan build-tsan
.PHONY: test-core test-slow test-packaging test-long test-stacks build-stacks
.PHONY: demo demo-bucket test check test-versions lint bench docs install pins
.PRECIOUS: .venv/has-% build/python-%

demo: install .venv/has-demo
	$(BIN)/python examples/clicks.py

demo-bucket: install .venv/has-demo .venv/has-bucket build/seaweedfs
	$(BIN)/python -m examples.bucket

test: install .venv/has-test .venv/has-alone build/seaweedfs
	$(BIN)/pytest -n $(JOBS) --dist loadfile -m "not (slow or packaging)" $(ARGS)

# The C++ unit tests, against the core that `install` has built. They need doctest.
test-core: install
	$(BIN)/cmake -DBATCHMILL_TESTS=ON build/editable >/dev/null
	$(BIN)/cmake --build build/editable --target native_tests
	build/editable/tests/native/native_tests

check: install .venv/has-check .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pytest --quiet $(CORE_TESTS) $(ARGS)

# What takes too long for every change. Run it before a release.
test-long: test-slow test-packaging test-native test-versions test-stacks

test-slow: install .venv/has-test
	$(BIN)/pytest -m slow $(ARGS)

# One of its tests links the system's codecs, and Debian 12 lacks some.
test-packaging: install .venv/has-test build/system-codecs
	CMAKE_PREFIX_PATH=$(CURDIR)/build/system-codecs \
	  PKG_CONFIG_PATH=$(CURDIR)/build/system-codecs/lib/pkgconfig $(BIN)/pytest -m packaging $(ARGS)

test-versions: $(VERSIONS:%=test-version-%)

# Each builds against the newest NumPy, as a wheel does, and runs with the one that it has.
# c-blosc2 comes from one place, so that ccache can share the core among them.
test-version-%: build/python-% .venv/has-build
	$(BIN)/pip --python $</bin/python install --quiet . $(WHEELS_$*) --group core-tests \
	  -C build-dir=build/cmake-$* $(BUILD_OPTIONS) \
	  -C cmake.define.BATCHMILL_BLOSC2_DIR=$$(echo $(CURDIR)/.venv/lib/*/site-packages/blosc2)
	$</bin/python -m pytest --quiet -p no:cacheprovider --skip-absent $(CORE_TESTS) $(ARGS)
	$</bin/python tests/native/threaded.py $<

bench: install .venv/has-bench .venv/has-alone build/seaweedfs build/torchvision
	$(BIN)/python -m benchmarks $(if $(QUICK),--quick) $(ARGS)

lint: install .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP_FILES)
	grep -oP '"file": "\K.*(/unity_|/csrc/)[^"]*' build/editable/compile_commands.json | \
	  xargs -n 1 -P "$$(getconf _NPROCESSORS_ONLN)" $(BIN)/clang-tidy --quiet -p build/editable

docs: .venv/has-docs
	$(BIN)/python docs/staging.py
	PYTHONPATH=docs $(BIN)/zensical build --clean --strict

# These also need clang and a few more system packages: see docs/development.md.
test-native: test-asan test-tsan test-aarch64

test-asan: build-asan
	build/asan/tests/native/native_tests
	$(BIN)/python tests/native/fuzz/seeds.py build/asan/seeds
	for name in $(FUZZERS); do build/asan/tests/native/fuzz_$$name -runs=0 -verbosity=0 \
	  -artifact_prefix=build/asan/ build/asan/seeds/$$name || exit; done
	for input in tests/native/fuzz/findings/*/*; do \
	  build/asan/tests/native/fuzz_$$(basename $$(dirname $$input)) $$input || exit; done

# Random stacks of views, with the extension itself under AddressSanitizer.
test-stacks: build-stacks .venv/has-test
	mkdir -p build/stacks/site
	cp -R python/batchmill build/stacks/site
	$(BIN)/cmake --install build/stacks --prefix build/stacks/site
	PYTHONPATH=build/stacks/site:$$(echo .venv/lib/*/site-packages) ASAN_OPTIONS=detect_leaks=0 \
	  LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
	  STACKS=$(STACKS) $(BIN)/python -S -m pytest --quiet -s tests/sources/test_stacks.py

# -S keeps the editable install, whose modules are not instrumented, off the path. The runtime is
# GCC's, since that of clang 14 crashes when it is preloaded.
test-tsan: build-tsan
	build/tsan/tests/native/native_tests
	mkdir -p build/tsan/site
	cp -R python/batchmill build/tsan/site
	$(BIN)/cmake --install build/tsan --prefix build/tsan/site
	PYTHONPATH=build/tsan/site:$$(echo .venv/lib/*/site-packages) OPENBLAS_NUM_THREADS=1 \
	  LD_PRELOAD=$$(gcc -print-file-name=libtsan.so) \
	  $(BIN)/python -S tests/native/threaded.py build/tsan/site

test-aarch64:
	mkdir -p build
	aarch64-linux-gnu-g++ -std=c++20 -O2 -Wall -Wextra -static -Icsrc -o build/aarch64_tests \
	  csrc/base/cpu.cpp csrc/codec/crc32c*.cpp csrc/records/example/varint*.cpp \
	  $(addprefix tests/native/,main.cpp test_crc32c.cpp test_varint.cpp)
	qemu-aarch64 build/aarch64_tests

fuzz: build-asan
	$(BIN)/python tests/native/fuzz/seeds.py build/asan/fuzz
	tests/native/fuzz/run build/asan $(FUZZ_SECONDS) $(FUZZERS)

fuzz-cache: install .venv/has-test
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(BIN)/pytest -s tests/native/fuzz/test_cache_items.py

build-asan: OPTIONS = -DBATCHMILL_SANITIZE=address,undefined,fuzzer-no-link -DBATCHMILL_EXTENSIONS=OFF
build-tsan: OPTIONS = -DBATCHMILL_SANITIZE=thread
build-stacks: OPTIONS = -DBATCHMILL_SANITIZE=address -DBATCHMILL_TESTS=OFF
build-asan build-tsan: COMPILERS = CC=clang CXX=clang++
build-asan build-tsan build-stacks: build-%: .venv/has-native
	$(COMPILERS) $(BIN)/cmake -S . -B build/$* -G Ninja -DPython_EXECUTABLE=$(BIN)/python \
	  -DBATCHMILL_TESTS=ON $(OPTIONS)
	$(BIN)/cmake --build build/$* --parallel "$$(getconf _NPROCESSORS_ONLN)"

# Rebuilds only what has changed.
install: .venv/has-build
	$(BIN)/pip install --quiet --no-build-isolation --editable . \
	  -C build-dir=build/editable $(BUILD_OPTIONS)

# The S3 server. One on the PATH will do; otherwise this takes micromamba, mamba or conda.
build/seaweedfs:
	command -v weed || $(CONDA_CREATE) seaweedfs

build/system-codecs:
	$(CONDA_CREATE) zlib-ng c-blosc2 dlpack

build/python-%:
	$(CONDA_CREATE) $(PACKAGES_$*)

# PyPI's torchvision needs a torch of its own, of several gigabytes. Tests skip without it.
build/torchvision: | .venv
	$(PYTHON) -m venv $@.partial
	$(BIN)/pip --python $@.partial/bin/python install --quiet --group torchvision
	mv $@.partial $@

pins: .venv/has-test .venv/has-alone .venv/has-lint .venv/has-docs
	$(BIN)/pip freeze --exclude-editable --exclude torch >.ci/pins.txt

.venv/has-%: pyproject.toml | .venv
	$(BIN)/pip install --quiet --no-compile $(PINS:%=--constraint %) \
	  $(if $(filter alone,$*),--no-deps) --group $*
	touch $@

.venv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade "pip>=25.1"
