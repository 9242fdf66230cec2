"""Raises this process's limit on open files."""

# Each cluster needs up to 100 for its connections to the API server. macOS allows 256 by default.
_WANTED = 4096


def raise_limit() -> None:
    import resource  # Windows has no such module, so it cannot be imported at the top.

    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _WANTED if hard_limit == resource.RLIM_INFINITY else min(_WANTED, hard_limit)
    if soft_limit != resource.RLIM_INFINITY and soft_limit < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard_limit))
