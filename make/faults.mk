# docs/reliability.md says what these do, and has their figures.

FAULT_ROUNDS ?= 20
FAULT_SEED ?= 1
LOAD_SECONDS ?= 600
SANITIZED_TESTS := test_base test_formats test_worker test_model

.PHONY: faults load load-threads load-memory sanitize

faults: export FAULT_ROUNDS := $(FAULT_ROUNDS)
faults: export FAULT_SEED := $(FAULT_SEED)
faults: everything
	build/bin/test_session --gtest_filter='Hosts.*:Replacing.*'
	$(PYTHON) -m pytest -q tests/cli/test_survival.py

load: load-threads load-memory

# Workers report into files too. GCC 12's TSan cannot start under every randomised address layout.
load-threads: everything
	$(CONFIGURE) threads >/dev/null
	cmake --build build-threads -j $(JOBS) --target test_session
	rm -f build-threads/race.*
	LOAD_SECONDS=$(LOAD_SECONDS) \
	TSAN_OPTIONS="log_path='$(CURDIR)/build-threads/race' suppressions='$(CURDIR)/tests/session/races.txt'" \
		setarch -R build-threads/bin/test_session --gtest_filter='Load.OnTheScriptedRuntime:Serving.*'; \
		status=$$?; ! grep -sh '' build-threads/race.* | grep '' && exit $$status

load-memory: everything
	LOAD_SECONDS=$(LOAD_SECONDS) build/bin/test_session --gtest_filter='Load.OnTheReal*'
	LOAD_RUNS=1000000 build/bin/test_session --gtest_filter='Load.RunsLeakNothing'

sanitize: everything
	$(CONFIGURE) sanitize >/dev/null
	cmake --build build-sanitize -j $(JOBS) --target $(SANITIZED_TESTS)
	for test in $(SANITIZED_TESTS); do build-sanitize/bin/$$test --gtest_brief=1 || exit; done
