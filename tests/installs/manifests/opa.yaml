# OPA as a mutating webhook. The image is built by the test.
apiVersion: v1
kind: Namespace
metadata: {name: opa}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self, namespace: opa}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: opa, namespace: opa}
spec: {secretName: opa-tls, dnsNames: [opa.opa.svc], issuerRef: {name: self}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: policy, namespace: opa}
data:
  main.rego: |
    package system

    patch := [{"op": "add", "path": "/metadata/annotations", "value": {"example.com/seen-by": "opa"}}]

    main := {
      "apiVersion": "admission.k8s.io/v1",
      "kind": "AdmissionReview",
      "response": {
        "uid": input.request.uid,
        "allowed": true,
        "patchType": "JSONPatch",
        "patch": base64.encode(json.marshal(patch)),
      },
    }
---
apiVersion: v1
kind: Service
metadata: {name: opa, namespace: opa}
spec: {selector: {app: opa}, ports: [{port: 443, targetPort: 8443}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: opa, namespace: opa}
spec:
  selector: {matchLabels: {app: opa}}
  template:
    metadata: {labels: {app: opa}}
    spec:
      containers:
        - name: opa
          image: example.invalid/opa:1
          args:
            - run
            - --server
            - --skip-version-check
            - --addr=0.0.0.0:8443
            - --tls-cert-file=/certs/tls.crt
            - --tls-private-key-file=/certs/tls.key
            - --shutdown-wait-period=8
            - /policy/main.rego
          readinessProbe: {httpGet: {path: /health, port: 8443, scheme: HTTPS}, periodSeconds: 1}
          volumeMounts: [{name: certs, mountPath: /certs}, {name: policy, mountPath: /policy}]
      volumes: [{name: certs, secret: {secretName: opa-tls}}, {name: policy, configMap: {name: policy}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: opa
  annotations: {cert-manager.io/inject-ca-from: opa/opa}
webhooks:
  - name: pods.opa.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector: {matchLabels: {opa: enabled}}
    clientConfig: {service: {name: opa, namespace: opa}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
