- id: hookrace
  name: hookrace dry run
  description: Reads the admission webhooks of the install that hookrace.toml names, without a cluster.
  entry: hookrace check --dry-run
  language: python
  pass_filenames: false
  files: \.(ya?ml|json|tpl|toml)$
