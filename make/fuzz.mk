everything: onnx-testdata

.PHONY: onnx-testdata
onnx-testdata:
	@scripts/install-packages libonnx-testdata

# docs/limits.md describes these.
.PHONY: fuzz scale

FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?=
FUZZ_CXX ?= clang++-16

fuzz: $(VENV)/tools
	@scripts/install-packages clang-16 libclang-rt-16-dev llvm-16
	cmake -S fuzz -B build-fuzz -G Ninja -DCMAKE_CXX_COMPILER=$(FUZZ_CXX) -DORTWISE_PRECOMPILE=ON \
		"-DORTWISE_DOWNLOAD_DIR=$(CURDIR)/.deps/headers" --log-level=WARNING
	cmake --build build-fuzz -j $(JOBS)
	$(PYTHON) fuzz/seeds.py build-fuzz/corpus
	$(PYTHON) fuzz/run.py build-fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

scale: everything
	$(PYTHON) bench/scale.py build/bin/ortwise .deps/runtimes/cpu
