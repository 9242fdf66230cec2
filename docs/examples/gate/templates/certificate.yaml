apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: gate
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: gate
spec:
  secretName: gate-tls
  dnsNames:
    - gate.{{ .Release.Namespace }}.svc
  issuerRef:
    name: gate
