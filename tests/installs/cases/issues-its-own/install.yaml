# The server issues its own certificate into the empty Secret, and writes the caBundles.
apiVersion: v1
kind: Namespace
metadata: {name: acme}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gate}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [patch]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gate}
subjects: [{kind: ServiceAccount, name: default, namespace: acme}]
---
apiVersion: v1
kind: Secret
metadata: {name: gate-tls, namespace: acme}
---
apiVersion: v1
kind: Service
metadata: {name: gate, namespace: acme}
spec: {selector: {app: gate}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gate, namespace: acme}
spec:
  selector: {matchLabels: {app: gate}}
  template:
    metadata: {labels: {app: gate}}
    spec:
      containers:
        - name: server
          image: example.invalid/gate:1
          readinessProbe: {tcpSocket: {port: 9443}, periodSeconds: 1}
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: gate-tls}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gate}
webhooks:
  - name: maps.acme.example
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector: {matchLabels: {gate: enabled}}
    clientConfig: {service: {name: gate, namespace: acme}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  - name: services.acme.example
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector: {matchLabels: {gate: enabled}}
    clientConfig: {service: {name: gate, namespace: acme}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [services]}]
