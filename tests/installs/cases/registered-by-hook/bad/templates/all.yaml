# The configuration is taken away for each upgrade, and comes back once the server has.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self, namespace: acme}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: gate, namespace: acme}
spec: {secretName: gate-tls, dnsNames: [gate.acme.svc], issuerRef: {name: self}}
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
        volumeMounts: [{name: tls, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: gate-tls}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gate}
rules:
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [get, list, watch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gate}
subjects: [{kind: ServiceAccount, name: default, namespace: acme}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: unhook, namespace: acme, annotations: {helm.sh/hook: "pre-upgrade,pre-delete"}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - {name: it, image: "example.invalid/kubectl:1", args: [delete, validatingwebhookconfiguration, gate, --ignore-not-found]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gate, annotations: {helm.sh/hook: "post-install,post-upgrade", cert-manager.io/inject-ca-from: acme/gate}}
webhooks:
- name: gate.acme.example
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig: {service: {name: gate, namespace: acme, path: /check}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  objectSelector: {matchLabels: {checked: "yes"}}
