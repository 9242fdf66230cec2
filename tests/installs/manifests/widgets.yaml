# An install with many of the flaws that `hookrace check` looks for.
apiVersion: v1
kind: Namespace
metadata: {name: widgets}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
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
              required: [size]
              properties:
                size: {type: integer, minimum: 3}
---
apiVersion: v1
kind: Service
metadata: {name: webhook, namespace: widgets}
spec:
  selector: {app: webhook}
  ports: [{port: 443, targetPort: https}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: webhook, namespace: widgets}
spec:
  selector:
    matchLabels: {app: webhook}
  template:
    metadata:
      labels: {app: webhook}
    spec:
      containers:
        - name: manager
          image: example.invalid/widgets:1
          ports: [{name: https, containerPort: 9443}]
          volumeMounts: [{name: cert, mountPath: /certs}]
      volumes:
        - name: cert
          secret: {secretName: webhook-cert}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: widgets}
webhooks:
  - name: pods.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: webhook, namespace: widgets}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  - name: maps.example.com
    failurePolicy: Ignore
    namespaceSelector:
      matchLabels: {widgets: enabled}
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: webhook, namespace: widgets}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
  - name: never.example.com
    matchConditions: [{name: for-real, expression: "!request.dryRun"}]
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: webhook, namespace: widgets}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [limitranges], operations: [CREATE]}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: precious, namespace: default, labels: {precious: "yes"}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: widgets}
webhooks:
  - name: widgets.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: webhook, namespace: widgets}
    rules: [{apiGroups: [example.com], apiVersions: [v1], resources: [widgets], operations: [CREATE, UPDATE]}]
  - name: precious.example.com
    objectSelector:
      matchLabels: {precious: "yes"}
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: webhook, namespace: widgets}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [serviceaccounts], operations: [DELETE]}]
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: first, namespace: widgets}
spec: {size: 3}
