.PHONY: bench mutants test-huge
bench: all
	python3 harness/bench/bench.py $(BUILD)/strideck $(BENCH_FLAGS)

mutants: all
	python3 harness/bench/mutants.py $(BUILD)/strideck $(MUTANT_FLAGS)

test-huge:
	STRIDECK_TEST_HUGE=1 $(MAKE) check TEST_FLAGS="--jobs 1 --filter '@(corpus|overflow)/*'"
