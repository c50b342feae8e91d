.PHONY: bench-scheduler

bench-scheduler: all
	@cmake --build build --target scheduler_cost
	@build/scheduler_cost
