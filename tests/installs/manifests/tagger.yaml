# A small install that works. Its webhooks take only what opts in, but the file registers them before their server.
apiVersion: v1
kind: Namespace
metadata: {name: tagger}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: palettes.tagger.example.com}
spec:
  group: tagger.example.com
  names: {kind: Palette, plural: palettes}
  scope: Cluster
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [colours]
              properties:
                colours: {type: integer, minimum: 2}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: tagger
  annotations: {cert-manager.io/inject-ca-from: tagger/serving}
webhooks:
  - name: pods.tagger.example.com
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: tagger, namespace: tagger, path: /mutate}
    namespaceSelector:
      matchLabels: {tagging: enabled}
    objectSelector:
      matchLabels: {tagger.example.com/tag: "yes"}
    matchConditions:
      - {name: not-spared, expression: "!('spared' in object.metadata.labels)"}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: tagger
  annotations: {cert-manager.io/inject-ca-from: tagger/serving}
webhooks:
  - name: palettes.tagger.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: tagger, namespace: tagger, path: /validate}
    rules: [{apiGroups: [tagger.example.com], apiVersions: [v1], resources: [palettes], operations: [CREATE]}]
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: self-signed, namespace: tagger}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: serving, namespace: tagger}
spec:
  secretName: tagger-tls
  dnsNames: [tagger.tagger.svc]
  issuerRef: {name: self-signed}
---
apiVersion: v1
kind: Service
metadata: {name: tagger, namespace: tagger}
spec:
  selector: {app: tagger}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tagger, namespace: tagger}
spec:
  selector:
    matchLabels: {app: tagger}
  template:
    metadata:
      labels: {app: tagger}
    spec:
      containers:
        - name: tagger
          image: example.invalid/tagger:1
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes:
        - name: tls
          secret: {secretName: tagger-tls}
