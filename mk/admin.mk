.PHONY: bench-admin

bench-admin: all
	@scripts/need nodejs openssl
	PROGRAM=build/keylane node bench/admin-routes.mjs
