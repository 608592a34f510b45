# conda-forge's build needs a newer libstdc++ than Debian 12 has, which the doctor's tests diagnose.
# CMake takes its header from the same prefix, unless one is installed.
CONDA_RUNTIME := .deps/headers/onnxruntime-1.24.2

everything: $(CONDA_RUNTIME)/lib/libonnxruntime.so.1.24.2

$(CONDA_RUNTIME)/lib/libonnxruntime.so.1.24.2:
	rm -rf $(CONDA_RUNTIME)
	micromamba create --quiet --yes --no-deps --prefix "$(CURDIR)/$(CONDA_RUNTIME)" \
		-c conda-forge "onnxruntime-cpp=1.24.2=*cpu*"
