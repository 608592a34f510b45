# The Python package. A development build leaves an importable one in build/python.

.PHONY: python-setup wheel test-wheel-from-git bench-python

everything: python-setup
bench: bench-python

python-setup:
	@scripts/install-packages patchelf python3-dev

wheel: python-setup $(VENV)/tools
	CXX=$${CXX:-c++} $(PYTHON) -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir build/dist \
		--config-settings cmake.define.ORTWISE_DOWNLOAD_DIR=$(CURDIR)/.deps/headers .

# Builds the last commit from nothing, as a user's pip does.
test-wheel-from-git: everything
	$(PYTHON) -m pytest -q tests/python/install_from_git.py

bench-python: everything
	PYTHONPATH=build/python $(PYTHON) bench/python_call.py
