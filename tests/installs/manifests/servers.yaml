# Unusual servers: a StatefulSet, a DaemonSet, two Deployments of one name, and one outside the cluster.
apiVersion: v1
kind: Service
metadata: {name: stateful}
spec:
  selector: {app: stateful}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: stateful}
spec:
  serviceName: stateful
  selector:
    matchLabels: {app: stateful}
  template:
    metadata:
      labels: {app: stateful}
    spec:
      containers:
        - name: server
          image: example.invalid/stateful:1
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: daemon}
spec:
  selector: {app: daemon}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: daemon}
spec:
  selector:
    matchLabels: {app: daemon}
  template:
    metadata:
      labels: {app: daemon}
    spec:
      containers:
        - name: server
          image: example.invalid/daemon:1
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}
---
{apiVersion: v1, kind: Namespace, metadata: {name: east}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: west}}
---
apiVersion: v1
kind: Service
metadata: {name: twin, namespace: east}
spec:
  selector: {app: twin}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: twin, namespace: east}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: twin}
  template:
    metadata:
      labels: {app: twin}
    spec:
      containers:
        - name: server
          image: example.invalid/twin:1
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}
---
apiVersion: v1
kind: Service
metadata: {name: twin, namespace: west}
spec:
  selector: {app: twin}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: twin, namespace: west}
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: twin}
  template:
    metadata:
      labels: {app: twin}
    spec:
      containers:
        - name: server
          image: example.invalid/twin:1
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: servers}
webhooks:
  - name: stateful.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: stateful, namespace: servers}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [limitranges], operations: [CREATE]}]
  - name: daemon.example.com
    failurePolicy: Ignore
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: daemon, namespace: servers}
    rules: [{apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses], operations: [CREATE]}]
  - name: east.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: twin, namespace: east}
    rules: [{apiGroups: [batch], apiVersions: [v1], resources: [jobs], operations: [CREATE]}]
  - name: west.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: twin, namespace: west}
    rules: [{apiGroups: [batch], apiVersions: [v1], resources: [cronjobs], operations: [CREATE]}]
  - name: elsewhere.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: "https://webhook.example.invalid/validate"}
    rules: [{apiGroups: [node.k8s.io], apiVersions: [v1], resources: [runtimeclasses], operations: [CREATE]}]
