

# Stage 0: install into site-packages under /usr, as on Arch.
def _get_preferred_schemes():
    return {"prefix": "posix_prefix", "home": "posix_home", "user": "posix_user"}


# get_path() and get_paths() took Debian's scheme as their default when they were defined.
_INSTALL_SCHEMES["posix_local"] = _INSTALL_SCHEMES["posix_prefix"]
# meson would take Debian's own scheme wherever there is one.
_INSTALL_SCHEMES.pop("deb_system", None)
