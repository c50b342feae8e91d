# `make lint` runs every check that needs no running gateway; `make format` mends the layout.

# Files that git knows or would add, and that exist.
sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
C_FILES = $(call sources,'*.c' '*.h')
SHELL_FILES = $(shell grep -lE '^.!/bin/(ba)?sh' $(call sources,scripts .ci packaging tools bindings tests/library))

.PHONY: lint lint-c lint-others format

lint: lint-others lint-c

# gcc has seen all but the fuzzers with -Werror in `make test`. Here it optimises, which finds more.
lint-c:
	@scripts/need $(BUILD_PACKAGES) libcmocka-dev clang libclang-rt-dev clang-format clang-tidy
	scripts/check-layers
	@clang-format --dry-run -Werror $(C_FILES)
	cmake -S . -B build/lint-gcc -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=gcc \
		-DKEYLANE_TESTS=ON -DKEYLANE_WERROR=ON
	cmake --build build/lint-gcc --target all benchmarks
	cmake -S . -B build/lint-clang -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=clang \
		-DCMAKE_BUILD_TYPE=Debug -DKEYLANE_TESTS=ON -DKEYLANE_WERROR=ON
	cmake --build build/lint-clang --target all benchmarks
	@echo clang-tidy; echo $(filter %.c,$(C_FILES)) | \
		xargs -n 8 -P "$$(nproc)" clang-tidy -p build/lint-clang --quiet \
		--extra-arg=-fno-caret-diagnostics

lint-others: node_modules
	@scripts/need shellcheck lua-check
	npx prettier --check --log-level warn .
	npx eslint .
	for project in $(call sources,'*tsconfig.json'); do npx tsc -p $$project || exit; done
	shellcheck $(SHELL_FILES)
	luacheck --quiet $(call sources,'*.lua')

format: node_modules
	@scripts/need clang-format
	@clang-format -i $(C_FILES)
	npx prettier --write --log-level warn .
