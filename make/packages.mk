.PHONY: dist packaging-tools

# The .deb and the tarball, in build/packages/.
dist: packages packaging-tools
	@test -f build/build.ninja || $(CONFIGURE) release >/dev/null
	cmake --build build -j $(JOBS) --target ortwise_cli ortwise_shared
	cpack --config build/CPackConfig.cmake

packaging-tools:
	@scripts/install-packages dpkg-dev file

# For the tests of the packages, the completions and Ray.
.PHONY: packaging-test-tools
everything: packaging-test-tools
packaging-test-tools: packaging-tools
	@scripts/install-packages fish iproute2 pkg-config zsh
