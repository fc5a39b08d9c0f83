# The program finds its data at ../share/pkgferry from its own folder, so an installation can be moved.
PREFIX ?= /usr/local
DATA_FOLDERS = profiles rules hooks
INSTALL_ROOT = $(DESTDIR)$(PREFIX)
DIST = $(BUILD)/dist
DIST_NAME = pkgferry-$(VERSION)

.PHONY: install uninstall dist deb check-riscv64 check-arch-host

install: $(BUILD)/pkgferry
	install -Dm755 $(BUILD)/pkgferry "$(INSTALL_ROOT)/bin/pkgferry"
	install -d "$(INSTALL_ROOT)/share/pkgferry"
	cd "$(INSTALL_ROOT)/share/pkgferry" && rm -rf $(DATA_FOLDERS)
	cp -R $(DATA_FOLDERS) "$(INSTALL_ROOT)/share/pkgferry"
	$(MAKE) agent-source AGENT_SOURCE="$(INSTALL_ROOT)/share/pkgferry/source.tar.gz"
	chmod -R u+w,go-w,a+rX "$(INSTALL_ROOT)/share/pkgferry"
	install -Dm644 -t "$(INSTALL_ROOT)/share/man/man1" man/*.1
	install -Dm644 -t "$(INSTALL_ROOT)/share/man/man5" man/*.5
	install -Dm644 -t "$(INSTALL_ROOT)/share/doc/pkgferry" README.md CHANGELOG.md
	install -Dm644 -t "$(INSTALL_ROOT)/share/doc/pkgferry/docs" docs/*.md
	install -Dm644 -t "$(INSTALL_ROOT)/share/doc/pkgferry/examples/rocm" examples/rocm/README.md
	install -Dm644 contrib/completion/pkgferry.bash "$(INSTALL_ROOT)/share/bash-completion/completions/pkgferry"
	install -Dm644 contrib/completion/pkgferry.zsh "$(INSTALL_ROOT)/share/zsh/site-functions/_pkgferry"

uninstall:
	cd "$(INSTALL_ROOT)" && rm -rf bin/pkgferry share/pkgferry share/doc/pkgferry share/man/man[15]/pkgferry*.[15] \
		share/bash-completion/completions/pkgferry share/zsh/site-functions/_pkgferry

# The last commit as a tarball, and beside it a PKGBUILD that has its checksum.
dist:
	mkdir -p $(DIST)
	git archive --prefix=$(DIST_NAME)/ -o $(DIST)/$(DIST_NAME).tar.gz HEAD
	sed -e 's/^pkgver=.*/pkgver=$(VERSION)/' \
		-e "s/^sha256sums=.*/sha256sums=($$(sha256sum <$(DIST)/$(DIST_NAME).tar.gz | cut -d' ' -f1))/" \
		contrib/PKGBUILD >$(DIST)/PKGBUILD

deb: $(BUILD)/pkgferry
	scripts/install-deps package
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(abspath $(BUILD))/deb PREFIX=/usr -o $(BUILD)/pkgferry
	contrib/debian/pack $(BUILD)/deb $(VERSION) $(DIST)

# pkgferry builds its own PKGBUILD for riscv64, and that program answers as an agent under qemu.
check-riscv64: all dist
	scripts/check-riscv64 $(BUILD)/pkgferry $(DIST)

check-arch-host:
	scripts/install-deps arch-host
	scripts/check-arch-host
