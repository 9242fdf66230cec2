# An operator that owns a CRD and validates its objects, as the manifests of an OLM bundle.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.acme.example}
spec:
  group: acme.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties: {size: {type: integer, maximum: 10}}
---
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: widgets.v2.0.0}
spec:
  installModes: [{type: AllNamespaces, supported: true}]
  customresourcedefinitions: {owned: [{name: widgets.acme.example, kind: Widget, version: v1}]}
  install:
    strategy: deployment
    spec:
      deployments:
        - name: widgets
          spec:
            selector: {matchLabels: {app: widgets}}
            template:
              metadata: {labels: {app: widgets}}
              spec:
                containers:
                  - name: manager
                    image: example.invalid/widgets:1
                    readinessProbe: {tcpSocket: {port: 9443}, periodSeconds: 1}
  webhookdefinitions:
    - type: ValidatingAdmissionWebhook
      generateName: vwidget.acme.example
      deploymentName: widgets
      targetPort: 9443
      admissionReviewVersions: [v1]
      sideEffects: None
      rules: [{apiGroups: [acme.example], apiVersions: ["*"], operations: [CREATE], resources: [widgets]}]
