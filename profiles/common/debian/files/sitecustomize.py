

# Stage 0: site-packages is the first of the system's folders, as on Arch. site itself is frozen.
def _prefer_site_packages():
    import os
    import site
    import sys

    def folder(prefix):
        return os.path.join(prefix, "lib", "python%d.%d" % sys.version_info[:2], "site-packages")

    def getsitepackages(prefixes=None, debians=site.getsitepackages):
        return list(dict.fromkeys([*map(folder, prefixes or site.PREFIXES), *debians(prefixes)]))

    site.getsitepackages = getsitepackages
    if sys.base_prefix in site.PREFIXES and os.path.isdir(folder(sys.base_prefix)):
        before = list(sys.path)
        site.addsitedir(folder(sys.base_prefix))
        added = [path for path in sys.path if path not in before]
        debians = [path for path in before if path.startswith(sys.base_prefix) and path.endswith("/dist-packages")]
        sys.path[:] = [path for path in sys.path if path not in debians + added] + added + debians


_prefer_site_packages()
del _prefer_site_packages
