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
  verbs: [get, list, watch, create, update]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [get, list, watch, create, update, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gate}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gate}
subjects:
- {kind: ServiceAccount, name: gate, namespace: acme}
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
      serviceAccountName: gate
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
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gate}
