"""Changes a Helm chart, through one of its values if possible and otherwise in a template."""
