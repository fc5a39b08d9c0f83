# What `pkgferry host add --install` builds for a host of another architecture.
pkgname=pkgferry-agent
pkgver=1
pkgrel=1
pkgdesc='pkgferry with its libraries'
arch=(x86_64)
makedepends=(curl glib2 gpgme jansson libarchive libelf libseccomp openssl pacman pkgconf slirp4netns zlib zstd)
options=(!debug !lto !strip)
source=(source.tar.gz)
sha256sums=(SKIP)

build() {
	make CFLAGS=-O2 LDFLAGS=-s build/pkgferry
}

package() {
	sh src/driver/host/agent_copy.sh build/pkgferry "$pkgdir/usr" /usr/bin/slirp4netns
}
