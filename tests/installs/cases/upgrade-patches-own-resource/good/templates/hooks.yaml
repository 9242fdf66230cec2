apiVersion: v1
kind: ServiceAccount
metadata:
  name: gate-post-install
  namespace: acme
  annotations: {helm.sh/hook: post-install, helm.sh/hook-weight: '1', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gate-post-install
  annotations: {helm.sh/hook: post-install, helm.sh/hook-weight: '1', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  verbs: [get, patch]
  resourceNames: [gate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gate-post-install
  annotations: {helm.sh/hook: post-install, helm.sh/hook-weight: '1', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gate-post-install}
subjects:
- {kind: ServiceAccount, name: gate-post-install, namespace: acme}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gate-post-install
  namespace: acme
  annotations: {helm.sh/hook: post-install, helm.sh/hook-weight: '3', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
spec:
  backoffLimit: 3
  template:
    spec:
      serviceAccountName: gate-post-install
      restartPolicy: Never
      containers:
      - name: kubectl
        image: example.invalid/kubectl:1
        command: [kubectl, patch, validatingwebhookconfiguration, gate, --type=strategic, -p, '{"webhooks":[{"name":"gate.acme.example","failurePolicy":"Fail"}]}']
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gate-pre-upgrade
  namespace: acme
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-weight: '1', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gate-pre-upgrade
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-weight: '1', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  verbs: [get, patch]
  resourceNames: [gate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gate-pre-upgrade
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-weight: '1', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gate-pre-upgrade}
subjects:
- {kind: ServiceAccount, name: gate-pre-upgrade, namespace: acme}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gate-pre-upgrade
  namespace: acme
  annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-weight: '3', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
spec:
  backoffLimit: 3
  template:
    spec:
      serviceAccountName: gate-pre-upgrade
      restartPolicy: Never
      containers:
      - name: kubectl
        image: example.invalid/kubectl:1
        command: [kubectl, patch, validatingwebhookconfiguration, gate, --type=strategic, -p, '{"webhooks":[{"name":"gate.acme.example","failurePolicy":"Ignore"}]}']
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gate-post-upgrade
  namespace: acme
  annotations: {helm.sh/hook: post-upgrade, helm.sh/hook-weight: '1', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gate-post-upgrade
  annotations: {helm.sh/hook: post-upgrade, helm.sh/hook-weight: '1', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
rules:
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  verbs: [get, patch]
  resourceNames: [gate]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gate-post-upgrade
  annotations: {helm.sh/hook: post-upgrade, helm.sh/hook-weight: '1', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gate-post-upgrade}
subjects:
- {kind: ServiceAccount, name: gate-post-upgrade, namespace: acme}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gate-post-upgrade
  namespace: acme
  annotations: {helm.sh/hook: post-upgrade, helm.sh/hook-weight: '3', helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'}
spec:
  backoffLimit: 3
  template:
    spec:
      serviceAccountName: gate-post-upgrade
      restartPolicy: Never
      containers:
      - name: kubectl
        image: example.invalid/kubectl:1
        command: [kubectl, patch, validatingwebhookconfiguration, gate, --type=strategic, -p, '{"webhooks":[{"name":"gate.acme.example","failurePolicy":"Fail"}]}']
