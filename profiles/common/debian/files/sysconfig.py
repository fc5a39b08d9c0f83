

# Stage 0: install into site-packages under /usr, as on Arch.
def _get_preferred_schemes():
    return {"prefix": "posix_prefix", "home": "posix_home", "user": "posix_user"}


# meson would take Debian's own scheme wherever there is one.
_INSTALL_SCHEMES.pop("deb_system", None)
