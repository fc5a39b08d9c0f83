

# Stage 0: setuptools installs as on Arch. Debian's own patches to it need the rest of this module.
def _as_if_given_a_prefix(self, debians=install.finalize_unix):
    debians(self)
    self.prefix_option = self.prefix


def _site_packages(standard_lib, libpython, early_prefix, prefix):
    return libpython if standard_lib else os.path.join(libpython, "site-packages")


del install.select_scheme
install.finalize_unix = _as_if_given_a_prefix
distutils.sysconfig._posix_lib = _site_packages
