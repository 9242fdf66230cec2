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
  - {port: 443, targetPort: 9443}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: gate, namespace: acme}
spec:
  replicas: 1
  selector:
    matchLabels: {app: gate}
  template:
    metadata:
      labels: {app: gate, control-plane: gate}
    spec:
      containers:
      - name: server
        image: example.invalid/gate:1
        ports:
        - {name: https, containerPort: 9443}
        readinessProbe:
          tcpSocket: {port: 9443}
          periodSeconds: 2
        lifecycle:
          preStop:
            sleep: {seconds: 5}
        volumeMounts:
        - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: gate-tls}
  serviceName: gate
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
    service: {name: gate, namespace: acme, path: /mutate-pods}
  rules:
  - apiGroups: ['']
    apiVersions: [v1]
    operations: [CREATE]
    resources: [pods]
  timeoutSeconds: 30
  namespaceSelector:
    matchExpressions:
    - {key: control-plane, operator: DoesNotExist}
