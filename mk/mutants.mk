# Mutation tests. MUTANTS takes the words of tools/mutants/run.js: a suite (rules, scheduler or
# refusals) and options, as in make mutants MUTANTS='scheduler --file queue.c --sample 100'
.PHONY: mutants

mutants:
	@scripts/need gcc libc6-dev lld pkg-config nodejs libcmocka-dev libjansson-dev libxxhash-dev \
		libssl-dev
	@node tools/mutants/run.js $(MUTANTS)
