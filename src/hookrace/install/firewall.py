"""The ports on which a platform's firewall lets the control plane reach a webhook's pods."""

# From Google's "Automatically created firewall rules", for the rule gke-[cluster-name]-[cluster-hash]-master.
GKE_PORTS = (443, 10250)
