"""What a platform's firewall lets its control plane reach."""

# Google's "Automatically created firewall rules", for the rule gke-[cluster-name]-[cluster-hash]-master.
GKE_PORTS = (443, 10250)
