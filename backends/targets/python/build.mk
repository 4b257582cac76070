# The program looks for libstrideck.so and the package beside itself.
PACKAGE := $(patsubst backends/targets/%,$(BUILD)/%,$(shell find backends/targets/python/strideck -name '*.py'))
PLUGIN_ENTRY := $(BUILD)/python/strideck_pytest-0.dist-info/entry_points.txt
all: $(BUILD)/libstrideck.so $(PACKAGE) $(PLUGIN_ENTRY)

$(BUILD)/libstrideck.so: $(OBJECTS)
	@echo "  LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-Bsymbolic $^ $(LDLIBS) -o $@

$(BUILD)/python/%.py: backends/targets/python/%.py
	@mkdir -p $(@D)
	@cp $< $@

# So that pytest finds the plugin when build/python is on PYTHONPATH, as it does in a wheel.
$(PLUGIN_ENTRY):
	@mkdir -p $(@D)
	@printf 'Metadata-Version: 2.1\nName: strideck-pytest\nVersion: 0\n' >$(@D)/METADATA
	@printf '[pytest11]\nstrideck = strideck._suites.plugin\n' >$@

# Targets that are made from examples are tested from Python, as they are used.
.PHONY: check-examples
check-examples: all
ifdef STRIDECK_TEST_TORCH
	STRIDECK=$(abspath $(BUILD)/strideck) PYTHONPATH=$(abspath $(BUILD)/python) \
	    $(STRIDECK_TEST_TORCH) -m pytest -q -n auto backends/tests/examples $(PYTEST_FLAGS)
else
	@echo "Skipped backends/tests/examples: name a Python with torch in STRIDECK_TEST_TORCH"
endif
