# Written with care: each finding that widgets.yaml earns is avoided here. The image is built by the test.
apiVersion: v1
kind: ServiceAccount
metadata: {name: kopf}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kopf}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: kopf, namespace: operators}]
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: kopf}
spec: {secretName: kopf-cert, dnsNames: [kopf.operators.svc], issuerRef: {name: self}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kopf
  annotations: {admissions.enforcer/disabled: "true", cert-manager.io/inject-ca-from: operators/kopf}
webhooks:
  - name: maps.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector:
      matchLabels: {kopf: enabled}
    clientConfig:
      service: {name: kopf, namespace: operators, path: /judge}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
---
apiVersion: v1
kind: Service
metadata: {name: kopf}
spec:
  selector: {app: kopf}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kopf}
spec:
  selector:
    matchLabels: {app: kopf}
  template:
    metadata:
      labels: {app: kopf}
    spec:
      serviceAccountName: kopf
      containers:
        - name: kopf
          image: example.invalid/kopf-webhook:1
          readinessProbe: {tcpSocket: {port: 9443}, periodSeconds: 1}
          lifecycle:
            preStop:
              exec: {command: [python3, -c, "import time; time.sleep(8)"]}
          volumeMounts: [{name: cert, mountPath: /certs}]
      volumes:
        - name: cert
          secret: {secretName: kopf-cert}
