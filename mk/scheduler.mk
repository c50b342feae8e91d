.PHONY: bench-scheduler

# The scheduler needs no library, so this builds it straight from its sources.
bench-scheduler:
	@scripts/need gcc libc6-dev
	@mkdir -p build
	@$(CC) -std=c17 -D_GNU_SOURCE -O2 -Iinclude -Isrc bench/scheduler_cost.c src/rules/*.c \
		src/scheduler/*.c -o build/scheduler_cost
	@build/scheduler_cost
