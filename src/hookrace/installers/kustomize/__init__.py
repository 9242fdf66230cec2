"""kustomize. It only renders, and another tool installs what it built."""
