# `make bench` prints a quick selection. ROWS is a pattern of row names: ROWS=. gives every row,
# and ROWS='1 MB|event' some. ROUNDS repeats each more often, for steadier figures.
.PHONY: bench bench-cost

bench: bench-cost

bench-cost: all
	@scripts/need nodejs openssl nginx-light haproxy
	@cmake --build build --target bench_load bench_provider
	@node bench/cost/run.mjs $(if $(ROWS),--rows '$(ROWS)') $(if $(ROUNDS),--rounds $(ROUNDS))
