"""The names of the phases that the methods of `Lab` and `Installed` start. A phase is a named part of a timeline.

A situation may start other phases, under any name. Results store these strings, so they must not change.
"""

# How the install begins.
EARLIER_RELEASE = "earlier"  # the earlier version (--from) is installed, to be upgraded later
RESTORE = "restore"  # the webhook configurations are written first, as a restore from a backup does
INTERRUPT = "interrupt"  # the install is interrupted before its webhook configuration is written
# The install is complete. Every webhook answers, except those that hookrace found broken and stopped waiting for.
UP = "up"

# What is done to the install once it is up.
RESTART = "restart"  # a rolling restart of a workload
RENEW = "renew"  # the certificates are issued again
STOP = "stop"  # the webhook servers are stopped
DELETE_SERVERS = "delete-servers"  # the servers' workloads are deleted, for a GitOps tool to create again
HANG = "hang"  # the webhook servers accept connections and do not answer
EVICT = "evict"
UPGRADE = "upgrade"
ROLL_BACK = "roll-back"
UNINSTALL = "uninstall"
REBOOT = "reboot"  # the whole cluster is restarted
LOSE_NODE = "lose"
SELF_HEAL = "heal"  # a GitOps tool corrects drift

# In these phases hookrace takes no webhook server down, so a failed call can mean that a server was slow to start.
# In any other phase, hookrace may have made a server unavailable on purpose, so a failed call says nothing about the
# server's start. That includes a phase with a custom name, because its steps are unknown.
SERVERS_STAY_AVAILABLE = (EARLIER_RELEASE, RESTORE, INTERRUPT, UP, RESTART, RENEW, EVICT, UPGRADE, ROLL_BACK, SELF_HEAL)
