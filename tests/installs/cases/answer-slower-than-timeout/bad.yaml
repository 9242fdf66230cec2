apiVersion: v1
kind: Namespace
metadata: {name: acme}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self, namespace: acme}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: gate, namespace: acme}
spec:
  secretName: gate-tls
  dnsNames: [gate.acme.svc]
  issuerRef: {name: self}
---
apiVersion: v1
kind: Service
metadata: {name: gate, namespace: acme}
spec:
  selector: {app: gate}
  ports:
  - {port: 443, targetPort: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gate, namespace: acme}
spec:
  replicas: 1
  selector:
    matchLabels: {app: gate}
  template:
    metadata:
      labels: {app: gate}
    spec:
      containers:
      - name: server
        image: example.invalid/gate:1
        ports:
        - {name: https, containerPort: 8443}
        readinessProbe:
          tcpSocket: {port: 8443}
          periodSeconds: 2
        lifecycle:
          preStop:
            sleep: {seconds: 5}
        volumeMounts:
        - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: gate-tls}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: gate
  annotations: {cert-manager.io/inject-ca-from: acme/gate}
webhooks:
- name: gate.acme.example
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {name: gate, namespace: acme, path: /mutations}
  rules:
  - apiGroups: ['']
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [pods]
  namespaceSelector:
    matchExpressions:
    - key: acme.example/include
      operator: In
      values: ['true']
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: gate
  annotations: {cert-manager.io/inject-ca-from: acme/gate}
webhooks:
- name: gate.acme.example
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {name: gate, namespace: acme, path: /validations}
  rules:
  - apiGroups: ['']
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [pods]
  namespaceSelector:
    matchExpressions:
    - key: acme.example/include
      operator: In
      values: ['true']
