"""The names of the phases that the methods of `Lab` and `Installed` start. A phase is a named part of a timeline.

A situation may start other phases, under any name. Results store these strings, so they must not change.
"""

# How the install begins.
EARLIER_RELEASE = "earlier"  # the earlier version (--from) is installed, to be upgraded later
RESTORE = "restore"  # the webhook configurations are written first, as a restore from a backup does
INTERRUPT = "interrupt"  # the install is interrupted before its webhook configuration is written
UP = "up"  # the install is complete, and all working webhooks answer

# What is done to the install once it is up.
RESTART = "restart"  # a rolling restart of a workload
RENEW = "renew"  # the certificates are issued again
STOP = "stop"  # the webhook servers are stopped
HANG = "hang"  # the webhook servers accept connections and do not answer
EVICT = "evict"
UPGRADE = "upgrade"
ROLL_BACK = "roll-back"
UNINSTALL = "uninstall"
REBOOT = "reboot"  # the whole cluster is restarted
LOSE_NODE = "lose"
SELF_HEAL = "heal"  # a GitOps tool corrects drift

# In these phases, the webhook servers should keep answering. In any other phase, including one that a situation names
# itself, hookrace may have made a server unavailable on purpose. A failed call is then no sign of a slow start.
SERVERS_STAY_AVAILABLE = (EARLIER_RELEASE, RESTORE, INTERRUPT, UP, RESTART, RENEW, EVICT, UPGRADE, ROLL_BACK, SELF_HEAL)
