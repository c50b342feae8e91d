# The rules and the scheduler for other programs: the C library, and the npm package.
.PHONY: library install-library test-library js npm-package test-js

library:
	@scripts/need $(BUILD_PACKAGES)
	@cmake -S . -B build -G Ninja --log-level=WARNING -DCMAKE_INSTALL_PREFIX="$(PREFIX)" \
		$(CMAKE_FLAGS) >/dev/null
	@cmake --build build --target library

install-library: library
	@cmake --install build --component library

test-library: library
	@tests/library/installed
