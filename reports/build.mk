.PHONY: slurm report-bench
# Needs root, and the packages that the script names.
slurm: all
	reports/tests/slurm.sh $(abspath $(BUILD)/strideck)

report-bench: all
	python3 -B reports/tests/bench.py $(abspath $(BUILD)/strideck)
