# It has no webhook: kopf registers its own as it starts. The image is built by the test.
apiVersion: v1
kind: Namespace
metadata: {name: operators}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: kopf, namespace: operators}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kopf}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kopf}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kopf}
subjects: [{kind: ServiceAccount, name: kopf, namespace: operators}]
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self, namespace: operators}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: kopf, namespace: operators}
spec: {secretName: kopf-cert, dnsNames: [kopf.operators.svc], issuerRef: {name: self}}
---
apiVersion: v1
kind: Service
metadata: {name: kopf, namespace: operators}
spec: {selector: {app: kopf}, ports: [{port: 443, targetPort: 9443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kopf, namespace: operators}
spec:
  selector: {matchLabels: {app: kopf}}
  template:
    metadata: {labels: {app: kopf}}
    spec:
      serviceAccountName: kopf
      containers:
        - name: kopf
          image: example.invalid/kopf-webhook:1
          env: [{name: REGISTERS, value: for-good}]
          readinessProbe: {tcpSocket: {port: 9443}, periodSeconds: 1}
          lifecycle: {preStop: {sleep: {seconds: 8}}}
          volumeMounts: [{name: cert, mountPath: /certs}]
      volumes: [{name: cert, secret: {secretName: kopf-cert}}]
