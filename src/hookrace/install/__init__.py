"""The install under test: `Config` -> `Install`, with its plan of stand-ins and its probes.

`loading.load_install` makes an `Install`, and each function in `derived` returns a variation of one. `Subject` is the
public name for it. Nothing here talks to a cluster, except for `derived.rendered_for_upgrade`.
"""
