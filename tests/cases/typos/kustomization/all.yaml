apiVersion: v1
kind: Namespace
metadata: {name: @ID@}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: gate, namespace: @ID@}
---
# Its server may create Secrets, as many do. That must not excuse a misspelt one.
apiVersion: rbac.authorization.k8s.io/v1
kind: <<kind Role>>
metadata: {name: gate, namespace: <<namespace @ID@>>}
rules: [{apiGroups: [""], resources: [secrets], verbs: [get, create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gate, namespace: @ID@}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: <<kind Role>>, name: gate}
subjects: [{kind: <<kind ServiceAccount>>, name: gate, namespace: @ID@}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: @ID@}
spec:
  storageClassName: @ID@
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Mi}
  hostPath: {path: /tmp/@ID@, type: DirectoryOrCreate}
---
apiVersion: v1
kind: <<kind PersistentVolumeClaim>>
metadata: {name: gate-data, namespace: <<namespace @ID@>>}
spec:
  storageClassName: @ID@
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Mi}}
---
apiVersion: v1
kind: Secret
metadata: {name: gate-tls, namespace: @ID@}
data: {tls.crt: @CERTIFICATE@, tls.key: @KEY@}
---
apiVersion: v1
kind: Secret
metadata: {name: gate-token, namespace: @ID@}
stringData: {token: not-a-real-one}
---
apiVersion: v1
kind: Service
metadata: {name: gate, namespace: @ID@}
spec:
  selector: {app: gate}
  ports: [{port: 443, targetPort: 9443}]
---
apiVersion: apps/v1
kind: <<kind DaemonSet>>
metadata: {name: gate, namespace: @ID@}
spec:
  selector: {matchLabels: {app: gate}}
  template:
    metadata: {labels: {app: gate}}
    spec:
      serviceAccountName: <<name gate>>
      nodeSelector: {kubernetes.io/os: <<name linux>>}
      initContainers:
        - name: prepare
          image: @IMAGE@
          imagePullPolicy: Never
          command: [python3, -m, webhook_server, sleep, "0"]
      containers:
        - name: server
          image: @IMAGE@
          imagePullPolicy: Never
          command: [python3, -m, webhook_server, webhook, --mode=allow]
          args: [--port=9443, --cert=/tls/tls.crt, --key=/tls/tls.key]
          ports: [{name: https, containerPort: 9443}]
          readinessProbe: {tcpSocket: {port: <<port https>>}, periodSeconds: 1}
          env:
            - {name: TOKEN, valueFrom: {secretKeyRef: {name: <<name gate-token>>, key: <<key token>>}}}
          volumeMounts: [{name: tls, mountPath: /tls}, {name: <<name data>>, mountPath: /data}]
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: <<name gate-data>>}}
        - name: tls
          projected:
            sources:
              - secret: {name: <<name gate-tls>>}
              - configMap: {name: <<name gate-settings>>, items: [{key: <<key level>>, path: level}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: @ID@}
webhooks:
  - name: gate.acme.example
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector: {matchLabels: {gate: enabled}}
    clientConfig:
      caBundle: @CA@
      service: {name: gate, namespace: @ID@}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
