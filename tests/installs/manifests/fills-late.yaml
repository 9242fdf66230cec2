# A server that makes its certificate and fills the caBundle itself, and a second server whose pods it must admit.
apiVersion: v1
kind: Namespace
metadata: {name: acme}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gate}
rules:
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations], verbs: [get, update]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gate}
subjects: [{kind: ServiceAccount, name: default, namespace: acme}]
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
        ports: [{name: https, containerPort: 9443}]
        readinessProbe: {tcpSocket: {port: 9443}, periodSeconds: 1}
        lifecycle: {preStop: {sleep: {seconds: 5}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gate}
webhooks:
- name: gate.acme.example
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig: {service: {name: gate, namespace: acme, path: /check}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: tenant}}
--- # the annex
apiVersion: v1
kind: Namespace
metadata: {name: tenant}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self, namespace: tenant}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: annex, namespace: tenant}
spec: {secretName: annex-tls, dnsNames: [annex.tenant.svc], issuerRef: {name: self}}
---
apiVersion: v1
kind: Service
metadata: {name: annex, namespace: tenant}
spec: {selector: {app: annex}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: annex, namespace: tenant}
spec:
  selector: {matchLabels: {app: annex}}
  template:
    metadata: {labels: {app: annex}}
    spec:
      containers:
      - name: server
        image: example.invalid/annex:1
        ports: [{name: https, containerPort: 9443}]
        readinessProbe: {tcpSocket: {port: 9443}, periodSeconds: 1}
        lifecycle: {preStop: {sleep: {seconds: 5}}}
        volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: annex-tls}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: annex, annotations: {cert-manager.io/inject-ca-from: tenant/annex}}
webhooks:
- name: annex.acme.example
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig: {service: {name: annex, namespace: tenant, path: /check}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  objectSelector: {matchLabels: {checked: "yes"}}
