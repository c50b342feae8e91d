# The five short scenarios over real sockets, in about three minutes. SCENARIOS takes the words of
# bench/scenarios/run.mjs: make scenarios SCENARIOS='incident --seed 2'
.PHONY: scenarios

bench: scenarios

scenarios: all
	@scripts/need nodejs
	@cmake --build build --target swarm
	@node bench/scenarios/run.mjs $(SCENARIOS)
