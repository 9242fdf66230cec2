resources: [all.yaml]
configMapGenerator:
  - {name: gate-settings, namespace: <<namespace @ID@>>, literals: [level=info]}
