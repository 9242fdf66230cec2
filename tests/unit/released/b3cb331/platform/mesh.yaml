apiVersion: v1
kind: Namespace
metadata: {name: mesh}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self, namespace: mesh}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: mesh, namespace: mesh}
spec: {secretName: tls, dnsNames: [mesh.mesh.svc], issuerRef: {name: self}}
---
apiVersion: v1
kind: Service
metadata: {name: mesh, namespace: mesh}
spec: {selector: {app: mesh}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mesh, namespace: mesh}
spec:
  selector: {matchLabels: {app: mesh}}
  template:
    metadata: {labels: {app: mesh}}
    spec:
      containers:
        - name: server
          image: example.invalid/mesh:1
          readinessProbe: {tcpSocket: {port: 9443}, periodSeconds: 1}
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: tls}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: mesh
  annotations: {cert-manager.io/inject-ca-from: mesh/mesh}
webhooks:
  - name: mesh.acme.example
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, mesh]}]}
    clientConfig: {service: {name: mesh, namespace: mesh}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
