.PHONY: bench mutants
bench: all
	python3 harness/bench/bench.py $(BUILD)/strideck $(BENCH_FLAGS)

mutants: all
	python3 harness/bench/mutants.py $(BUILD)/strideck $(MUTANT_FLAGS)
