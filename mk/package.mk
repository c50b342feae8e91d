# Installing, and the Debian package.

PREFIX ?= /usr/local

.PHONY: installables install uninstall deb

installables: all
	@cmake -B build -S . --log-level=WARNING -DCMAKE_INSTALL_PREFIX="$(PREFIX)" >/dev/null
	@cmake --build build

# DESTDIR stages the files elsewhere, as usual.
install: installables
	@cmake --install build

uninstall:
	xargs -d '\n' -I{} rm -f -- "$(DESTDIR){}" <build/install_manifest.txt

deb: installables
	@scripts/need dpkg-dev
	@packaging/debian/build
