.PHONY: bench-admin screenshot

# Times leases, the ledger, the operator's routes, `check` and reloads, and how long each holds the loop.
bench-admin: all
	@scripts/need nodejs openssl sqlite3
	@cmake --build build --target bench_turns
	@PROGRAM=build/keylane node bench/admin/run.mjs

# Retakes docs/dashboard.png during the demo's incident.
screenshot: all node_modules
	@scripts/need chromium fonts-inter pngquant openssl
	PROGRAM=build/keylane node scripts/screenshot.mjs build/dashboard.png
	pngquant --force --strip --nofs --speed 1 --output docs/dashboard.png build/dashboard.png
