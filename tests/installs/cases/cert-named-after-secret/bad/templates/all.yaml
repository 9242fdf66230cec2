apiVersion: v1
kind: ServiceAccount
metadata: {name: gate, namespace: acme}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gate}
rules:
- apiGroups: ['']
  resources: [secrets]
  verbs: [get, update]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gate}
subjects:
- {kind: ServiceAccount, name: gate, namespace: acme}
---
apiVersion: v1
kind: Secret
metadata: {name: gate-server-certs, namespace: acme}
type: kubernetes.io/tls
data: {ca.crt: '', tls.crt: '', tls.key: ''}
---
apiVersion: v1
kind: Service
metadata: {name: gate, namespace: acme}
spec:
  selector: {app: gate}
  ports:
  - {port: 5722, targetPort: 5722}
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
      serviceAccountName: gate
      containers:
      - name: server
        image: example.invalid/gate:1
        ports:
        - {name: https, containerPort: 5722}
        readinessProbe:
          tcpSocket: {port: 5722}
          periodSeconds: 2
        lifecycle:
          preStop:
            sleep: {seconds: 5}
        args: [daemon, --tls-server-cert=/etc/tls/tls.crt, --tls-server-key=/etc/tls/tls.key]
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        - {name: GATE_WEBHOOK_PORT, value: '5722'}
        - {name: GATE_GEN_CA, value: 'true'}
        - {name: GATE_WEBHOOK_NAME, value: gate}
        - {name: GATE_SERVICE_NAME, value: gate}
        - {name: GATE_CA_SECRET_NAME, value: gate-server-certs}
        volumeMounts:
        - {name: tls, mountPath: /etc/tls, readOnly: true}
      volumes:
      - name: tls
        projected:
          sources:
          - secret:
              name: gate-server-certs
              items:
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.key}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: gate}
webhooks:
- name: gate.acme.example
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {name: gate, namespace: acme, path: /mutate-acme-example-v1-widget, port: 5722}
  rules:
  - apiGroups: [acme.example]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [widgets]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gate}
webhooks:
- name: gate.acme.example
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  clientConfig:
    service: {name: gate, namespace: acme, path: /validate-acme-example-v1-widget, port: 5722}
  rules:
  - apiGroups: [acme.example]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [widgets]
