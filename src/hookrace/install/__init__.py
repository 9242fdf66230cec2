"""The install under test: everything that the user deploys, and what hookrace needs in order to test it.

`loading.load_install` turns a `Config` into an `Install`, and the functions in `derived` return modified copies. An
`Install` includes a plan of stand-ins (substitutes for programs whose images do not run) and a set of probes (dry-run
requests that exercise the webhooks). `Subject` is the public wrapper around an `Install`.

Nothing in this package talks to a cluster, except `derived.rendered_for_upgrade`.
"""
