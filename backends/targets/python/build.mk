# The program looks for libstrideck.so and the package beside itself.
PACKAGE := $(patsubst backends/targets/%,$(BUILD)/%,$(shell find backends/targets/python/strideck -name '*.py'))
all: $(BUILD)/libstrideck.so $(PACKAGE)

$(BUILD)/libstrideck.so: $(OBJECTS)
	@echo "  LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-Bsymbolic $^ $(LDLIBS) -o $@

$(BUILD)/python/%.py: backends/targets/python/%.py
	@mkdir -p $(@D)
	@cp $< $@
