"""What runs inside pods: the toy webhook and the toy workloads. Standard library only."""
