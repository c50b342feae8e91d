# The rules and the scheduler for other programs: the C library, and the npm package.
.PHONY: library install-library test-library js npm-package test-js

test: test-library test-js

library:
	@scripts/need $(BUILD_PACKAGES)
	@cmake -S . -B build -G Ninja --log-level=WARNING -DCMAKE_INSTALL_PREFIX="$(PREFIX)" \
		$(CMAKE_FLAGS) >/dev/null
	@cmake --build build --target library

install-library: library
	@cmake --install build --component library

test-library: library
	@tests/library/installed

JS := bindings/js
JS_BUILT := $(JS)/dist/types/index.d.ts

js: $(JS_BUILT)

$(JS_BUILT): src/rules/rules.c include/keylane/rules.h $(JS)/build-wasm $(JS)/tsconfig.json \
		$(wildcard $(JS)/src/*) LICENSE | node_modules
	@scripts/need clang lld
	@rm -rf $(JS)/dist
	$(JS)/build-wasm $(JS)/dist
	@cp LICENSE $(JS)/dist
	node_modules/.bin/tsc -p $(JS) --noEmitOnError

# The package's sources import the built module, so their types cannot be checked without it.
lint-others: js

npm-package: js
	@mkdir -p build
	npm pack --silent --pack-destination build ./$(JS)

test-js: sanitized js
	env -i PATH="$$PATH" node --test --test-reporter=spec $(JS)/test/*.test.mjs
