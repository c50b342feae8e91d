# Measures three gateways and their store beside one gateway, in about three minutes. MEASURE picks
# from time, news, capacity and the scenarios: make bench-cluster MEASURE='incident --seed 2'
.PHONY: bench-cluster

bench-cluster: all
	@scripts/need nodejs openssl redis-server
	@cmake --build build --target bench_load bench_provider swarm
	@node bench/cluster/run.mjs $(MEASURE)
