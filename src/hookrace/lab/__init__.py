"""The lab drives a cluster and records what happens. It does not diagnose.

lab.py, installed.py   the public verbs: `Lab`, and `Installed`, the handle on a running release
lifecycle.py           builds a lab from the driver's pieces, for the runner
deploying/             puts an install on the cluster, and waits until it answers
servers/               finds, awaits and replaces the pods of webhook servers
probing/               sends test requests through the webhooks
disruptions/           one module for each thing that can happen to a running install
releases/              upgrades, rolls back and uninstalls
"""
