"""Installs with the real kubectl. The simulated GitOps controllers and OLM also write through KubectlRunner."""
