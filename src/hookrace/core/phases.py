"""The names of the phases that the lab's verbs open. A situation may open others, under any name.

Results store these strings, so they must not change.
"""

# How the install begins.
EARLIER_RELEASE = "earlier"  # the release to upgrade from is installed
RESTORE = "restore"  # the webhook configurations are written first, as a restore from a backup does
INTERRUPT = "interrupt"  # the install will stop before its configuration is written
UP = "up"  # the install is complete, and every webhook answers that can

# What is then done to it.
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

# In these, hookrace itself takes a server away, so failed calls are expected.
DISRUPTIVE = (STOP, HANG, UNINSTALL, REBOOT, LOSE_NODE)
