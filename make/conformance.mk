# docs/conformance.md has the method and the figures.

.PHONY: conformance conformance-kernels

conformance-kernels: everything
	$(call AND_WITH_AVX2,$(PYTHON) -m bench.conformance.kernels)

conformance: everything
	$(PYTHON) -m bench.conformance $(CONFORMANCE_FLAGS)
