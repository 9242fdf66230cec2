# It leaves out the system's namespaces and nodes, and still takes token and access reviews.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: catch-all}
webhooks:
  - name: catch-all.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: "https://far.invalid/check"}
    namespaceSelector:
      matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, kube-node-lease]}]
    rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [CREATE]}]
    matchConditions:
      - {name: not-nodes, expression: "request.resource.resource != 'nodes'"}
