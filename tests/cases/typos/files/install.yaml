apiVersion: v1
kind: Namespace
metadata: {name: @ID@}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: @ID@-high}
value: 1000
---
apiVersion: v1
kind: <<kind ServiceAccount>>
metadata: {name: gate-server, namespace: <<namespace @ID@>>}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: gate-settings, namespace: <<namespace @ID@>>}
data: {level: info, policy.yaml: "allow: true"}
---
apiVersion: v1
kind: Secret
metadata: {name: gate-tls, namespace: <<namespace @ID@>>}
data: {tls.crt: @CERTIFICATE@, tls.key: @KEY@}
---
apiVersion: v1
kind: Secret
metadata: {name: gate-token, namespace: @ID@}
stringData: {token: not-a-real-one}
---
apiVersion: v1
kind: <<kind Service>>
metadata: {name: gate, namespace: <<namespace @ID@>>}
spec:
  selector: {app: <<name gate>>}
  ports: [{port: 443, targetPort: <<port https>>}]
---
apiVersion: apps/v1
kind: <<kind Deployment>>
metadata: {name: gate, namespace: <<namespace @ID@>>}
spec:
  selector: {matchLabels: {app: <<name gate>>}}
  template:
    metadata: {labels: {app: gate}}
    spec:
      serviceAccountName: <<name gate-server>>
      priorityClassName: <<name @ID@-high>>
      containers:
        - name: server
          image: @IMAGE@
          imagePullPolicy: Never
          command: [python3, -m, webhook_server, webhook, --mode=allow]
          args: [--port=9443, --health-port=8081, --cert=/tls/tls.crt, --key=/tls/tls.key]
          ports: [{name: https, containerPort: 9443}, {name: health, containerPort: 8081}]
          readinessProbe: {httpGet: {port: <<port health>>}, periodSeconds: 1}
          env:
            - {name: LEVEL, valueFrom: {configMapKeyRef: {name: <<name gate-settings>>, key: <<key level>>}}}
          volumeMounts: [{name: <<name tls>>, mountPath: /tls}]
      volumes: [{name: tls, secret: {secretName: <<name gate-tls>>}}]
---
# It serves no webhook, so no call shows whether it runs.
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller, namespace: <<namespace @ID@>>}
spec:
  selector: {matchLabels: {app: controller}}
  template:
    metadata: {labels: {app: controller}}
    spec:
      serviceAccountName: <<name gate-server>>
      containers:
        - name: controller
          image: @IMAGE@
          imagePullPolicy: Never
          command: [python3, -m, webhook_server, sleep, "9999"]
          env:
            - {name: TOKEN, valueFrom: {secretKeyRef: {name: <<name gate-token>>, key: <<key token>>}}}
          volumeMounts: [{name: policy, mountPath: /policy}]
      volumes:
        - name: policy
          configMap: {name: <<name gate-settings>>, items: [{key: <<key policy.yaml>>, path: policy}]}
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
      service: {name: <<name gate>>, namespace: <<namespace @ID@>>}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
