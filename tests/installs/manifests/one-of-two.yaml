# Two servers. The certificate of the second has the wrong name.
apiVersion: v1
kind: Namespace
metadata: {name: acme}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self, namespace: acme}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: a, namespace: acme}
spec: {secretName: a-tls, dnsNames: [a.acme.svc], issuerRef: {name: self}}
---
apiVersion: v1
kind: Service
metadata: {name: a, namespace: acme}
spec: {selector: {app: a}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: a, namespace: acme}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      containers:
      - name: server
        image: example.invalid/a:1
        readinessProbe: {tcpSocket: {port: 9443}, periodSeconds: 1}
        volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: a-tls}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: a, annotations: {cert-manager.io/inject-ca-from: acme/a}}
webhooks:
- name: a.acme.example
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {name: a, namespace: acme}}
  objectSelector: {matchLabels: {checked-by: a}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: b, namespace: acme}
spec: {secretName: b-tls, dnsNames: [b.default.svc], issuerRef: {name: self}}
---
apiVersion: v1
kind: Service
metadata: {name: b, namespace: acme}
spec: {selector: {app: b}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: b, namespace: acme}
spec:
  selector: {matchLabels: {app: b}}
  template:
    metadata: {labels: {app: b}}
    spec:
      containers:
      - name: server
        image: example.invalid/b:1
        readinessProbe: {tcpSocket: {port: 9443}, periodSeconds: 1}
        volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: b-tls}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: b, annotations: {cert-manager.io/inject-ca-from: acme/b}}
webhooks:
- name: b.acme.example
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {name: b, namespace: acme}}
  objectSelector: {matchLabels: {checked-by: b}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
