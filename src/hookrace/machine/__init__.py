"""What hookrace needs from this machine: pinned programs, a container engine and images."""
