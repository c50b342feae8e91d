SOAK_REQUESTS ?= 1000000
SOAK_SEED ?= 1

.PHONY: soak
soak: sanitized node_modules
	env -i PATH="$$PATH" SOAK_REQUESTS=$(SOAK_REQUESTS) SOAK_SEED=$(SOAK_SEED) \
		node --test --test-reporter=spec tests/soak/soak.test.mjs
