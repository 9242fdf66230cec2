"""What installers, stand-ins and the lab need to act on a cluster: writing, waiting and retrying."""
