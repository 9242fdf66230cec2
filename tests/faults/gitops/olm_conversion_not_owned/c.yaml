apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: op.v1.0.0}
spec:
  installModes: [{type: AllNamespaces, supported: true}]
  install:
    strategy: deployment
    spec:
      deployments:
      - name: op
        label: {team: a}
        spec:
          selector: {matchLabels: {app: op}}
          template:
            metadata: {labels: {app: op}}
            spec:
              containers:
              - name: m
                image: example/op
                env: [{name: WATCH_NAMESPACE, valueFrom: {fieldRef: {fieldPath: "metadata.annotations['olm.targetNamespaces']"}}}]
                volumeMounts: [{name: webhook-cert, mountPath: /certs}]
              volumes: [{name: webhook-cert, secret: {secretName: from-kustomize}}]
  webhookdefinitions: [{type: ValidatingAdmissionWebhook, generateName: a.example.com, deploymentName: op, containerPort: 443, targetPort: 9443, admissionReviewVersions: [v1], sideEffects: None, rules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]}, {type: ConversionWebhook, generateName: c.example.com, deploymentName: op, containerPort: 443, targetPort: 9443, admissionReviewVersions: [v1], sideEffects: None, rules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}], conversionCRDs: [none.example.com]}]
