# docs/conformance.md has the method and the figures.

.PHONY: conformance

conformance: everything
	$(PYTHON) -m bench.conformance $(CONFORMANCE_FLAGS)
