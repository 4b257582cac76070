.PHONY: bench mutants mutants-opencl mutants-triton test-huge test-trace
bench: all
	python3 harness/bench/bench.py $(BUILD)/strideck $(BENCH_FLAGS)
	$(MAKE) bench-compare

# This needs torch and cloudpickle, and on a GPU Triton.
.PHONY: bench-compare
bench-compare: all
	PYTHONPATH=$(abspath $(BUILD)/python) $(or $(STRIDECK_PYTHON),python3) \
	    harness/bench/python_bench.py $(COMPARE_BENCH_FLAGS)

.PHONY: bench-libraries
bench-libraries: all
	python3 harness/bench/library_bench.py $(BUILD)/strideck $(LIBRARY_BENCH_FLAGS)

mutants: mutants-opencl mutants-triton

mutants-opencl: all
	python3 harness/bench/mutants.py $(BUILD)/strideck $(MUTANT_FLAGS)

mutants-triton: all
	PYTHONPATH=$(abspath $(BUILD)/python) $(or $(STRIDECK_PYTHON),python3) \
	    harness/bench/triton_mutants.py $(TRITON_MUTANT_FLAGS)

test-huge:
	STRIDECK_TEST_HUGE=1 $(MAKE) check TEST_FLAGS="--jobs 1 --filter '@(corpus|overflow)/*'"

test-trace: all
	python3 harness/bench/trace_corpus.py $(abspath $(BUILD)/strideck) $(TRACE_FLAGS)
