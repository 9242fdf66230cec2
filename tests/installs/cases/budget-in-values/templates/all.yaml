# With one replica, the budget that its values give lets no pod be evicted.
apiVersion: v1
kind: Service
metadata: {name: gate}
spec:
  selector: {app: gate}
  ports:
    - port: 443
      targetPort: {{ .Values.port }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gate}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: gate}}
  template:
    metadata: {labels: {app: gate}}
    spec:
      containers:
        - name: server
          image: example.invalid/gate:1
          args: ["--port={{ .Values.port }}"]
          readinessProbe: {tcpSocket: {port: {{ .Values.port }}}, periodSeconds: 1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gate}
spec:
  selector: {matchLabels: {app: gate}}
  {{- toYaml .Values.budget | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gate}
webhooks:
  - name: gate.acme.example
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector: {matchLabels: {gate: enabled}}
    clientConfig: {service: {name: gate, namespace: {{ .Release.Namespace }}}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
