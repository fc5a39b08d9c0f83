

# Stage 0: install into site-packages under /usr, as on Arch.
def _get_preferred_schemes():
    return {"prefix": "posix_prefix", "home": "posix_home", "user": "posix_user"}
