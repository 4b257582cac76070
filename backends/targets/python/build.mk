# The program looks for libstrideck.so and the package beside itself.
PACKAGE := $(patsubst backends/targets/%,$(BUILD)/%,$(shell find backends/targets/python/strideck -name '*.py'))
all: $(BUILD)/libstrideck.so $(PACKAGE)

$(BUILD)/libstrideck.so: $(OBJECTS)
	@echo "  LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-Bsymbolic $^ $(LDLIBS) -o $@

$(BUILD)/python/%.py: backends/targets/python/%.py
	@mkdir -p $(@D)
	@cp $< $@

# Targets that are made from examples are tested from Python, as they are used.
.PHONY: check-examples
check-examples: all
ifdef STRIDECK_TEST_TORCH
	STRIDECK=$(abspath $(BUILD)/strideck) PYTHONPATH=$(abspath $(BUILD)/python) \
	    $(STRIDECK_TEST_TORCH) -m pytest -q -n auto backends/tests/examples $(PYTEST_FLAGS)
else
	@echo "Skipped backends/tests/examples: name a Python with torch in STRIDECK_TEST_TORCH"
endif
