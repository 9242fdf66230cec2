# Helm 3 takes a program as its post-renderer, and Helm 4 takes a plugin. With this plugin, --post-renderer=sh means
# the same to both.
apiVersion: v1
type: postrenderer/v1
name: sh
version: 1.0.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: sh
