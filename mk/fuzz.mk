# `make fuzz FUZZ_SECONDS=300 FUZZ_TARGETS=stream` runs longer, or fewer. A target NAME is
# tests/fuzz/NAME_fuzz.c, and starts from the files in tests/fuzz/seeds/NAME/ if there are any.
# An input that fails is saved as build/fuzz/NAME-crash-*; give that file to the program to replay.

FUZZ_SECONDS ?= 10
FUZZ_SEED ?= 1
FUZZ_TARGETS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))

.PHONY: fuzz
fuzz:
	@scripts/need $(BUILD_PACKAGES) clang libclang-rt-dev
	@test -f build/fuzz/build.ninja || cmake -S . -B build/fuzz -G Ninja --log-level=WARNING \
		-DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS=-O1 \
		-DKEYLANE_SANITIZE=ON -DKEYLANE_FUZZ=ON
	@cmake --build build/fuzz --target $(FUZZ_TARGETS:=_fuzz)
	@for name in $(FUZZ_TARGETS); do \
		corpus=build/fuzz/corpus/$$name; log=build/fuzz/$$name.log; \
		rm -rf $$corpus; mkdir -p $$corpus; \
		[ ! -d tests/fuzz/seeds/$$name ] || cp tests/fuzz/seeds/$$name/* $$corpus; \
		build/fuzz/$${name}_fuzz -seed=$(FUZZ_SEED) -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
			-dict=tests/fuzz/words.dict -artifact_prefix=build/fuzz/$$name- $$corpus 2>$$log \
			|| { tail -n 60 $$log; exit 1; }; \
		echo "$$name: $$(tail -n 1 $$log)"; \
	done
