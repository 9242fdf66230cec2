{{- $ca := genCA "gate" 365 }}
{{- $pair := genSignedCert "gate" nil (list "gate.acme.svc") 365 $ca }}
{{- $files := dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- $present := lookup "v1" "Secret" "acme" "gate-tls" }}
{{- if and .Values.tls.reuse $present }}
{{- $files = $present.data }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {name: gate-tls, namespace: acme}
data: {{ toJson $files }}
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
  replicas: {{ .Values.server.replicas }}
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
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: gate}
webhooks:
- name: gate.acme.example
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: {{ .Values.hook.failurePolicy }}
  clientConfig: {caBundle: {{ index $files "ca.crt" }}, service: {name: gate, namespace: acme, path: /check}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
  objectSelector: {matchLabels: {checked: "yes"}}
