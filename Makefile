# `make` builds build/strideck and installs nothing. harness/README.md lists the other targets.
BUILD ?= build
CFLAGS ?= -O2 -g
WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wno-missing-field-initializers \
           -Wno-overlength-strings -Werror
# Bounds are derived for arithmetic as written, and case data must be the same on every machine.
LANGUAGE = -std=c11 -D_GNU_SOURCE -I. -ffp-contract=off -fno-math-errno
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -fPIC -fno-semantic-interposition \
          -pthread -MMD -MP -c
LDLIBS = -lcjson -lm -ldl -pthread
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc)
endif

FOLDERS = ops cases backends reports harness
ALL_SOURCES := $(sort $(shell find $(FOLDERS) -name '*.c'))
SOURCES := $(filter-out harness/cli/main.c,$(shell echo $(ALL_SOURCES) | tr ' ' '\n' | \
             grep -Ev '/(tests|examples|corpus|bench|embedded)/'))
TEST_SOURCES := $(wildcard $(FOLDERS:%=%/tests/*.c))
EMBEDDED := $(sort $(wildcard ops/catalogue/*.cl) $(shell find $(FOLDERS) -path '*/embedded/*')) \
            backends/targets/plugin/strideck_plugin.h
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/embedded.o
TEST_OBJECTS := $(TEST_SOURCES:%.c=$(BUILD)/%.o)
AFTER_SETUP := $(filter setup,$(MAKECMDGOALS))

.PHONY: all setup sweep test check sanitize objects clean
all: $(BUILD)/strideck

setup:
	@.ci/setup $(if $(filter test check sanitize,$(MAKECMDGOALS)),test)

sweep: all
	$(BUILD)/strideck run --op gather

# For .ci/circles.
objects: $(BUILD)/harness/cli/main.o $(OBJECTS)
	@printf '%s\n' $^ > $(BUILD)/objects.txt

$(BUILD)/%.o: %.c | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(COMPILE) $< -o $@

$(BUILD)/embedded.c: $(EMBEDDED) .ci/embed
	@mkdir -p $(@D)
	@.ci/embed $(EMBEDDED) > $@

$(BUILD)/embedded.o: $(BUILD)/embedded.c | $(AFTER_SETUP)
	@$(COMPILE) $< -o $@

$(BUILD)/strideck: $(BUILD)/harness/cli/main.o $(OBJECTS)
	@echo "  LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LDLIBS) -o $@

# The shrinker's tests put a function in the place of a worker.
$(BUILD)/tests: $(TEST_OBJECTS) $(OBJECTS)
	@echo "  LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ -Wl,--wrap=sd_execute_alone -lcriterion -lmpfr $(LDLIBS) -o $@

check: all $(BUILD)/tests
	@rm -rf $(BUILD)/kept-reports && mkdir $(BUILD)/kept-reports
	STRIDECK=$(abspath $(BUILD)/strideck) STRIDECK_KEPT_REPORTS=$(abspath $(BUILD)/kept-reports) \
	    $(BUILD)/tests --jobs $(shell nproc) $(TEST_FLAGS)
	/usr/bin/python3 reports/tests/validate.py $(BUILD)/kept-reports

# Criterion exits 0 on a sanitizer's report unless it aborts. A kernel's own
# crash must reach the supervisor as a signal.
sanitize: | $(AFTER_SETUP)
	ASAN_OPTIONS=abort_on_error=1:handle_segv=0:handle_sigfpe=0:allocator_may_return_null=1 \
	UBSAN_OPTIONS=halt_on_error=1:abort_on_error=1:print_stacktrace=1 \
	$(MAKE) BUILD=$(BUILD)/sanitize CFLAGS='-O1 -g -fsanitize=address,undefined' \
	    TEST_FLAGS="$(or $(TEST_FLAGS),--filter '!(corpus|builtin|torch)/*')" check

# These take most of the time under the sanitizers, so they are left to `make sanitize`.
SLOW_SUITES = corpus builtin torch assurance biting cuda diagnose extremes ggml many_operands model \
    narrow numerics other_gpus overflow own_bounds repro_values resume shard

test: check
	$(MAKE) check-examples
	$(MAKE) sanitize TEST_FLAGS="--filter '!($(subst $() ,|,$(SLOW_SUITES)))/*'"

-include $(wildcard */build.mk */*/build.mk */*/*/build.mk)

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(TEST_OBJECTS:.o=.d) $(BUILD)/harness/cli/main.d
