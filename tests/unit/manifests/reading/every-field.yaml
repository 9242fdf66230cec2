# An install that sets every field that adapting and probe planning read.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ws.example.com
  annotations:
    cert-manager.io/inject-ca-from: sys/c
spec:
  group: example.com
  scope: Namespaced
  names:
    kind: W
    plural: ws
  conversion:
    strategy: Webhook
    webhook:
      conversionReviewVersions:
      - v1
      clientConfig:
        service:
          name: hook
          namespace: sys
          port: 443
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required:
            - s
            - i
            - l
            x-kubernetes-validations:
            - rule: self.i > 2
            properties:
              s:
                type: string
                pattern: ^a+$
                minLength: 2
              i:
                type: integer
                minimum: 1
                multipleOf: 2
              l:
                type: array
                minItems: 1
                items:
                  type: string
                  enum:
                  - a
---
apiVersion: v1
kind: Service
metadata:
  name: hook
  namespace: sys
spec:
  type: LoadBalancer
  selector:
    app: hook
  ports:
  - port: 443
    targetPort: https
    protocol: TCP
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hook
  namespace: sys
  annotations:
    a: b
spec:
  replicas: 1
  selector:
    matchLabels:
      app: hook
  template:
    metadata:
      labels:
        app: hook
      annotations:
        a: b
    spec:
      serviceAccountName: sa
      priorityClassName: p
      nodeSelector:
        a: b
      securityContext:
        runAsUser: 1
      hostAliases:
      - {ip: 192.0.2.2, hostnames: [a]}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: {}
      topologySpreadConstraints:
      - whenUnsatisfiable: DoNotSchedule
      initContainers:
      - name: i
        image: example.invalid/hook:1
      containers:
      - name: server
        image: example.invalid/hook:1
        command:
        - /m
        args:
        - --shutdown-delay=5s
        ports:
        - name: https
          containerPort: 9443
          protocol: TCP
        env:
        - name: A
          valueFrom:
            secretKeyRef:
              name: s
              key: k
        envFrom:
        - configMapRef:
            name: cm
        readinessProbe:
          httpGet:
            port: 8081
            scheme: HTTP
          periodSeconds: 1
        livenessProbe:
          exec:
            command:
            - x
          initialDelaySeconds: 1
          failureThreshold: 2
        lifecycle:
          preStop:
            exec:
              command:
              - sleep
              - '5'
        volumeMounts:
        - name: tls
          mountPath: /tls
        - name: p
          mountPath: /p
      volumes:
      - name: tls
        secret:
          secretName: tls
          items:
          - key: tls.crt
            path: c
      - name: p
        projected:
          sources:
          - secret:
              name: z
          - configMap:
              name: y2
              items:
              - key: k
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: hook
  annotations:
    cert-manager.io/inject-ca-from: sys/c
webhooks:
- name: a.example.com
  admissionReviewVersions:
  - v1
  sideEffects: None
  failurePolicy: Fail
  timeoutSeconds: 5
  matchPolicy: Equivalent
  clientConfig:
    caBundle: Cg==
    service:
      name: hook
      namespace: sys
      path: /m
      port: 443
  namespaceSelector:
    matchExpressions:
    - key: a
      operator: NotIn
      values:
      - b
  objectSelector:
    matchLabels:
      c: d
  matchConditions:
  - name: c
    expression: has(object.metadata.labels)
  rules:
  - apiGroups:
    - example.com
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - ws
    scope: Namespaced
---
apiVersion: v1
kind: Namespace
metadata: {name: sys, labels: {a: c}, finalizers: [a.example.com/b]}
spec: {finalizers: [kubernetes]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: q, namespace: sys}
spec: {hard: {cpu: 1, pods: "9"}}
---
apiVersion: v1
kind: Secret
metadata: {name: tls, namespace: sys}
type: Opaque
data: {a.pem: YQ==}
stringData: {b.key: b}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: c, namespace: sys}
spec: {secretName: tls, dnsNames: [hook.sys.svc], duration: 1h, issuerRef: {name: self}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: hook, namespace: sys}
spec: {minReplicas: 2, maxReplicas: 3, scaleTargetRef: {kind: Deployment, name: hook}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.metrics.example.com}
spec: {service: {name: hook, namespace: sys, port: 443}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: store, namespace: sys}
spec:
  template:
    spec:
      serviceAccount: old
      containers: [{name: a, image: example.invalid/hook:1, resources: {limits: {cpu: 0.5}}}]
  volumeClaimTemplates: [{metadata: {name: data}}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: once, namespace: sys}
spec:
  selector: {matchLabels: {job-name: once}}
  template: {metadata: {labels: {job-name: once}}, spec: {containers: [{name: a, image: other}]}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: often, namespace: sys}
spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: a, image: other}]}}}}}
---
apiVersion: example.com/v1
kind: W
metadata: {name: sample}
spec: {s: aa, i: 4, l: [a]}
