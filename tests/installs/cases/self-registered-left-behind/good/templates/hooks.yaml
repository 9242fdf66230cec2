apiVersion: v1
kind: ServiceAccount
metadata:
  name: gate-pre-delete
  namespace: acme
  annotations: {helm.sh/hook: pre-delete, helm.sh/hook-weight: '1', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gate-pre-delete
  annotations: {helm.sh/hook: pre-delete, helm.sh/hook-weight: '1', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  verbs: [get, list, watch, delete]
  resourceNames: [gate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gate-pre-delete
  annotations: {helm.sh/hook: pre-delete, helm.sh/hook-weight: '1', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gate-pre-delete}
subjects:
- {kind: ServiceAccount, name: gate-pre-delete, namespace: acme}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gate-pre-delete
  namespace: acme
  annotations: {helm.sh/hook: pre-delete, helm.sh/hook-weight: '3', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
spec:
  backoffLimit: 3
  template:
    spec:
      serviceAccountName: gate-pre-delete
      restartPolicy: Never
      containers:
      - name: kubectl
        image: example.invalid/kubectl:1
        command: [kubectl, delete, mutatingwebhookconfiguration, gate]
