apiVersion: v1
kind: Namespace
metadata: {name: acme}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.acme.example
  annotations: {cert-manager.io/inject-ca-from: acme/gate}
spec:
  group: acme.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1alpha1
    served: true
    storage: false
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions: [v1]
      clientConfig:
        service: {name: gate, namespace: acme, path: /convert}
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
        - {name: https, containerPort: 9443}
        readinessProbe:
          tcpSocket: {port: 9443}
          periodSeconds: 2
        lifecycle:
          preStop:
            sleep: {seconds: 5}
        volumeMounts:
        - {name: tls, mountPath: /tmp/k8s-webhook-server/serving-certs, readOnly: true}
      volumes:
      - name: tls
        secret: {secretName: gate-tls}
