# Installing, and the source tarball.
PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/.*define SD_VERSION "\(.*\)"/\1/p' reports/report.h)
INSTALLER = BUILD="$(BUILD)" VERSION=$(VERSION) PREFIX="$(PREFIX)" DESTDIR="$(DESTDIR)" \
            harness/install/install.sh

.PHONY: install install-header uninstall dist wheel test-install
install: all
	@$(INSTALLER) all

install-header:
	@$(INSTALLER) header

uninstall:
	@$(INSTALLER) remove

dist:
	@mkdir -p $(BUILD)
	@harness/install/dist.sh $(VERSION) $(BUILD)/strideck-$(VERSION).tar.gz

wheel:
	@harness/install/wheel.sh $(BUILD)/wheels

test-install:
	harness/install/test.sh
