# One webhook for each kind of request that is hard to make. The server is elsewhere, so that none is in its way.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: probes}
webhooks:
  - &webhook
    name: no-subresource.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: "https://far.invalid/check"}
    namespaceSelector: {matchLabels: {probed: "yes"}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [limitranges], operations: [CREATE]}]
    matchConditions: [{name: a, expression: "!has(request.subResource)"}]
  - <<: *webhook
    name: eviction.example.com
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods/*], operations: [CREATE]}]
    matchConditions: [{name: a, expression: "request.kind.kind == 'Eviction'"}]
  - <<: *webhook
    name: changed.example.com
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [UPDATE]}]
    matchConditions: [{name: a, expression: "object != oldObject"}]
  - <<: *webhook
    name: user.example.com
    matchConditions: [{name: a, expression: "request.userInfo.username == 'somebody'"}]
  - <<: *webhook
    name: group.example.com
    matchConditions: [{name: a, expression: "'builders' in request.userInfo.groups"}]
  - <<: *webhook
    name: namespace.example.com
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE]}]
    matchConditions: [{name: a, expression: "request.namespace.startsWith('team-')"}]
  - <<: *webhook
    name: not-for-nodes.example.com
    namespaceSelector: {}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [CREATE, UPDATE]}
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [CREATE, UPDATE]}
    matchConditions: [{name: a, expression: "!request.userInfo.username.startsWith('system:')"}]
  - <<: *webhook
    name: no-namespace.example.com
    objectSelector: {matchLabels: {probed: "yes"}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [CREATE]}]
    matchConditions: [{name: a, expression: "!has(request.namespace)"}]
  - &plain
    <<: *webhook
    name: events.example.com
    matchConditions: []
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [events], operations: [CREATE]}]
  - <<: *plain
    name: ignored-events.example.com
    failurePolicy: Ignore
    namespaceSelector: {matchLabels: {ignored: "yes"}}
  - <<: *plain
    name: token.example.com
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts/token], operations: [CREATE]}]
  - <<: *plain
    name: finalize.example.com
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [namespaces/finalize], operations: [UPDATE]}]
  - <<: *plain
    name: delete.example.com
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [podtemplates], operations: [DELETE]}]
  - <<: *plain
    name: exec.example.com
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods/exec], operations: [CONNECT]}]
  - <<: *plain
    name: approval.example.com
    objectSelector: {matchLabels: {probed: "yes"}}
    rules:
      - apiGroups: [certificates.k8s.io]
        apiVersions: [v1]
        resources: [certificatesigningrequests/approval]
        operations: [UPDATE]
