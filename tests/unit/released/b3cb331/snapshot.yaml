# A snapshot, for `hookrace check`. It is not to be applied.
---
kind: Namespace
apiVersion: v1
metadata:
  name: mesh
---
kind: Namespace
apiVersion: v1
metadata:
  name: policy
---
kind: Namespace
apiVersion: v1
metadata:
  name: default
---
kind: Namespace
apiVersion: v1
metadata:
  name: kube-system
---
kind: Namespace
apiVersion: v1
metadata:
  name: kube-node-lease
---
apiVersion: v1
kind: Service
metadata:
  name: mesh
  namespace: mesh
spec:
  ports:
  - protocol: TCP
    port: 443
    targetPort: 9443
  selector:
    app: mesh
  type: ClusterIP
  sessionAffinity: None
  ipFamilyPolicy: SingleStack
  internalTrafficPolicy: Cluster
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mesh
  namespace: mesh
spec:
  replicas: 1
  selector:
    matchLabels:
      app: mesh
  template:
    metadata:
      labels:
        app: mesh
    spec:
      volumes:
      - name: tls
        secret:
          secretName: tls
          defaultMode: 420
      containers:
      - name: server
        image: example.invalid/mesh:1
        resources: {}
        volumeMounts:
        - name: tls
          mountPath: /tls
        readinessProbe:
          tcpSocket:
            port: 9443
          timeoutSeconds: 1
          periodSeconds: 1
          successThreshold: 1
          failureThreshold: 3
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        imagePullPolicy: IfNotPresent
      restartPolicy: Always
      terminationGracePeriodSeconds: 30
      dnsPolicy: ClusterFirst
      securityContext: {}
      schedulerName: default-scheduler
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 25%
      maxSurge: 25%
  revisionHistoryLimit: 10
  progressDeadlineSeconds: 600
---
apiVersion: v1
kind: Service
metadata:
  name: policy
  namespace: policy
spec:
  ports:
  - protocol: TCP
    port: 443
    targetPort: 9443
  selector:
    app: policy
  type: ClusterIP
  sessionAffinity: None
  ipFamilyPolicy: SingleStack
  internalTrafficPolicy: Cluster
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: policy
  namespace: policy
spec:
  replicas: 1
  selector:
    matchLabels:
      app: policy
  template:
    metadata:
      labels:
        app: policy
    spec:
      volumes:
      - name: tls
        secret:
          secretName: tls
          defaultMode: 420
      containers:
      - name: server
        image: example.invalid/policy:1
        resources: {}
        volumeMounts:
        - name: tls
          mountPath: /tls
        readinessProbe:
          tcpSocket:
            port: 9443
          timeoutSeconds: 1
          periodSeconds: 1
          successThreshold: 1
          failureThreshold: 3
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        imagePullPolicy: IfNotPresent
      restartPolicy: Always
      terminationGracePeriodSeconds: 30
      dnsPolicy: ClusterFirst
      securityContext: {}
      schedulerName: default-scheduler
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 25%
      maxSurge: 25%
  revisionHistoryLimit: 10
  progressDeadlineSeconds: 600
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: mesh
  annotations:
    hookrace.dev/snapshot: 'true'
webhooks:
- name: mesh.acme.example
  clientConfig:
    service:
      namespace: mesh
      name: mesh
      port: 443
    caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJaVENDQVF1Z0F3SUJBZ0lVSWhWeXJvY2RTVzVTNkZwRU9tZEZIU3JKZnJjd0NnWUlLb1pJemowRUF3SXcKS0RFbU1DUUdBMVVFQXd3ZGFHOXZhM0poWTJVZ2MzUmhibVF0YVc0Z1EwRWdZMkl4T1RJellqQXdIaGNOTWpjdwpNVEExTVRjd056UTNXaGNOTWpnd01UQTFNVGd3TnpRM1dqQW9NU1l3SkFZRFZRUUREQjFvYjI5cmNtRmpaU0J6CmRHRnVaQzFwYmlCRFFTQmpZakU1TWpOaU1EQlpNQk1HQnlxR1NNNDlBZ0VHQ0NxR1NNNDlBd0VIQTBJQUJQQUEKbG1Yd0pnN0dzWnIyYWFLd3dWVHB4N1pzQzVYMzRtREY5VUFETWExc3lsZDhqeHlCeWtmUXlDMytIbUNmMCttRQorbng0eVgxWEFJVWFueWRQTitHakV6QVJNQThHQTFVZEV3RUIvd1FGTUFNQkFmOHdDZ1lJS29aSXpqMEVBd0lEClNBQXdSUUloQUl5b2xCNytaY3hXYTg3WGRqRXdQMkIwT2ZhOXBWWmFZT2w1aFd6VFRWZjRBaUFaMFRFOHJ3STIKUzlPcmgxUUx4YmlHYmlnMDNZWStzY1pDWDlvOWNtL2s1Zz09Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
  rules:
  - operations:
    - CREATE
    apiGroups:
    - ''
    apiVersions:
    - v1
    resources:
    - pods
    scope: '*'
  failurePolicy: Fail
  matchPolicy: Equivalent
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - mesh
  sideEffects: None
  timeoutSeconds: 10
  admissionReviewVersions:
  - v1
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: policy
  annotations:
    hookrace.dev/snapshot: 'true'
webhooks:
- name: policy.acme.example
  clientConfig:
    service:
      namespace: policy
      name: policy
      port: 443
    caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCk1JSUJaVENDQVF1Z0F3SUJBZ0lVQXFsMWZzNWdiZnpZby9FSEx6TTdmWU5wVWZBd0NnWUlLb1pJemowRUF3SXcKS0RFbU1DUUdBMVVFQXd3ZGFHOXZhM0poWTJVZ2MzUmhibVF0YVc0Z1EwRWdZemcwTldWaE5XTXdIaGNOTWpjdwpNVEExTVRjd056TTJXaGNOTWpnd01UQTFNVGd3TnpNMldqQW9NU1l3SkFZRFZRUUREQjFvYjI5cmNtRmpaU0J6CmRHRnVaQzFwYmlCRFFTQmpPRFExWldFMVl6QlpNQk1HQnlxR1NNNDlBZ0VHQ0NxR1NNNDlBd0VIQTBJQUJEQTMKdWhvaERoNUx3Sm5VSy9MR3RpQmdnWGcxUDBqR1N6eDFuWUtXRm1pWmMxOWt1SXh2Mi92ckxWcU8vcFBjYVdHaApaRDBGUXkvNmx3eGUzeU9QSFJLakV6QVJNQThHQTFVZEV3RUIvd1FGTUFNQkFmOHdDZ1lJS29aSXpqMEVBd0lEClNBQXdSUUloQU9qcHlUTVNEQnRhN2h1bEMzRitzTTZvYi9aTEwrUWwwdy9WOFRxOEN1UFVBaUE1NGMzYS83Qm0KUXE5U3hOcEFjbGltcThGK0tuSlQ0K3ZWb3FCQ2dTUlljUT09Ci0tLS0tRU5EIENFUlRJRklDQVRFLS0tLS0K
  rules:
  - operations:
    - CREATE
    apiGroups:
    - ''
    apiVersions:
    - v1
    resources:
    - pods
    scope: '*'
  failurePolicy: Fail
  matchPolicy: Equivalent
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
      - policy
  sideEffects: None
  timeoutSeconds: 10
  admissionReviewVersions:
  - v1
