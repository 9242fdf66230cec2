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
      labels: {app: gate}
    spec:
      containers:
      - name: server
        image: example.invalid/gate:2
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
apiVersion: acme.example/v1
kind: Gadget
metadata:
  name: default
  labels: {app.kubernetes.io/version: '2'}
spec: {size: 1}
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
  failurePolicy: Ignore
  clientConfig:
    service: {name: gate, namespace: acme, path: /validate-acme-example-v1-gadget}
  rules:
  - apiGroups: [acme.example]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [gadgets]
