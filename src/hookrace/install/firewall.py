"""The ports on which a managed Kubernetes service's default firewall lets the control plane reach webhook pods."""

# From Google's "Automatically created firewall rules", for the rule gke-[cluster-name]-[cluster-hash]-master.
GKE_PORTS = (443, 10250)
