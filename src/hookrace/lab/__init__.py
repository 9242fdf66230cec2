"""A lab is one scenario run's access to a cluster. It acts on the cluster and records events, but does not diagnose.

lab.py, installed.py   the public API: `Lab`, and `Installed`, which controls a running install
lifecycle.py           builds a lab from the classes in `hookrace.driver`, for the runner
deploying/             deploys the user's manifests, and waits until their webhooks answer
servers/               finds, awaits and replaces the pods of webhook servers
probing/               sends dry-run test requests (probes) through the webhooks
disruptions/           one module for each disruption of a running install, such as a node drain
releases/              upgrades, rolls back and uninstalls
"""
