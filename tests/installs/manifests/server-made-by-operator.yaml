# The manifests have no webhook and no server. The operator creates the server, which then registers its webhooks.
apiVersion: v1
kind: Namespace
metadata: {name: acme}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.acme.example}
spec:
  group: acme.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: maker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: Group, apiGroup: rbac.authorization.k8s.io, name: "system:serviceaccounts:acme"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: maker, namespace: acme}
spec:
  selector: {matchLabels: {app: maker}}
  template:
    metadata: {labels: {app: maker}}
    spec: {terminationGracePeriodSeconds: 1, containers: [{name: it, image: example.invalid/maker:1}]}
