# Checks that take too long for CI. `fuzz` needs clang and its runtime (libclang-rt-dev), and for
# the parsers in Python, atheris and torch in STRIDECK_PYTHON.
C_FUZZERS = spec expr case_id report journal signature compile_commands dependencies
FUZZ_TARGETS ?= $(C_FUZZERS) definition solution settings
FUZZ_SECONDS ?= 600
FUZZ_CHECKS = -fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow -fno-sanitize-recover=all
FUZZERS := $(C_FUZZERS:%=$(BUILD)/%)
FUZZ_OBJECTS := $(BUILD)/harness/bench/fuzz

.PHONY: fuzz soak oclgrind
fuzz: all
	$(MAKE) CC=clang BUILD=$(BUILD)/fuzz CFLAGS='-O1 -g $(FUZZ_CHECKS)' $(C_FUZZERS:%=$(BUILD)/fuzz/%)
	harness/bench/fuzz.sh $(abspath $(BUILD)/strideck $(BUILD)/fuzz) $(FUZZ_SECONDS) $(FUZZ_TARGETS)

$(BUILD)/spec $(BUILD)/report $(BUILD)/journal $(BUILD)/compile_commands: $(FUZZ_OBJECTS)/mutate_json.o
$(BUILD)/journal: FUZZ_LINK = -Wl,--wrap=sd_devices_find
$(FUZZERS): $(BUILD)/%: $(FUZZ_OBJECTS)/%.o $(FUZZ_OBJECTS)/fuzz.o $(OBJECTS)
	@echo "  LD $@"
	@$(CC) $(CFLAGS) -fsanitize=fuzzer $(FUZZ_LINK) $^ $(LDLIBS) -o $@

soak: all
	python3 -B harness/bench/soak.py $(abspath $(BUILD)/strideck) $(SOAK_FLAGS)

oclgrind: all
	harness/bench/oclgrind.sh $(abspath $(BUILD)/strideck) $(OCLGRIND_OPS)

-include $(wildcard $(FUZZ_OBJECTS)/*.d)
