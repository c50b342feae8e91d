# A thin front for CMake. Each target installs the Debian packages that it lacks.

LLHTTP := $(shell apt-cache show libllhttp-dev 2>/dev/null | grep -q . && echo libllhttp-dev || echo node-llhttp)
BUILD_PACKAGES := gcc libc6-dev cmake ninja-build pkg-config ca-certificates libuv1-dev libssl-dev \
	libjansson-dev libsqlite3-dev libhiredis-dev libxxhash-dev libjs-dygraphs $(LLHTTP)
TEST_PACKAGES := libcmocka-dev nodejs npm openssl redis-server sqlite3 tinyproxy-bin chromium \
	prometheus jq

.PHONY: all run sanitized test unit e2e clean

all:
	@scripts/need $(BUILD_PACKAGES)
	@test -f build/build.ninja || cmake -S . -B build -G Ninja --log-level=WARNING $(CMAKE_FLAGS)
	@cmake --build build --target keylane

run: all
	@if [ -f .env ]; then exec build/keylane serve --env-file .env; else exec build/keylane demo; fi

sanitized:
	@scripts/need $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@test -f build/sanitized/build.ninja || cmake -S . -B build/sanitized -G Ninja --log-level=WARNING \
		-DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1 \
		-DKEYLANE_SANITIZE=ON -DKEYLANE_TESTS=ON -DKEYLANE_WERROR=ON
	@cmake --build build/sanitized

test: unit e2e

unit: sanitized
	ctest --test-dir build/sanitized --output-on-failure -j2

e2e: all sanitized node_modules
	env -i PATH="$$PATH" node --test --test-reporter=spec tests/e2e/*.test.mjs

node_modules: package.json package-lock.json
	@scripts/need nodejs npm
	npm ci --no-audit --no-fund
	@touch $@

clean:
	rm -rf build

include mk/*.mk
