# `make plugins` builds the examples and the corpus's plugins; the CUDA example needs nvcc.
PLUGIN_SOURCES := $(wildcard backends/targets/plugin/examples/*.c cases/corpus/plugin/*/*.c)
PLUGINS := $(PLUGIN_SOURCES:%.c=$(BUILD)/%.so)

.PHONY: plugins
all: $(BUILD)/include/strideck_plugin.h
plugins: $(PLUGINS)
check: plugins

$(BUILD)/include/strideck_plugin.h: backends/targets/plugin/strideck_plugin.h
	@mkdir -p $(@D)
	@cp $< $@

$(PLUGINS): $(BUILD)/%.so: %.c backends/targets/plugin/strideck_plugin.h | $(AFTER_SETUP)
	@mkdir -p $(@D)
	@echo "  CC $<"
	@$(CC) -std=c11 $(WARNINGS) $(CFLAGS) -Ibackends/targets/plugin -shared -fPIC $< \
	    $(if $(findstring opencl,$(<F)),-lOpenCL) -o $@

$(PLUGINS): $(wildcard cases/corpus/plugin/*/bug.c)
