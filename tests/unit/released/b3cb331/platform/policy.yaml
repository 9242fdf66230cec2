apiVersion: v1
kind: Namespace
metadata: {name: policy}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self, namespace: policy}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: policy, namespace: policy}
spec: {secretName: tls, dnsNames: [policy.policy.svc], issuerRef: {name: self}}
---
apiVersion: v1
kind: Service
metadata: {name: policy, namespace: policy}
spec: {selector: {app: policy}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: policy, namespace: policy}
spec:
  selector: {matchLabels: {app: policy}}
  template:
    metadata: {labels: {app: policy}}
    spec:
      containers:
        - name: server
          image: example.invalid/policy:1
          readinessProbe: {tcpSocket: {port: 9443}, periodSeconds: 1}
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: tls}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: policy
  annotations: {cert-manager.io/inject-ca-from: policy/policy}
webhooks:
  - name: policy.acme.example
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, policy]}]}
    clientConfig: {service: {name: policy, namespace: policy}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
