{{- $ca := genCA "gate" 30 }}
{{- $host := printf "gate.%s.svc" .Release.Namespace }}
{{- $certificate := genSignedCert $host nil (list $host) 30 $ca }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: migration
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "-1"}
---
apiVersion: batch/v1
kind: <<kind Job>>
metadata:
  name: migration
  annotations: {helm.sh/hook: pre-install}
spec:
  template:
    spec:
      serviceAccountName: <<name migration>>
      restartPolicy: Never
      containers:
        - {name: migrate, image: "@IMAGE@", imagePullPolicy: Never, command: [python3, -m, webhook_server, sleep, "0"]}
---
apiVersion: v1
kind: <<kind Secret>>
metadata: {name: gate-tls, namespace: <<namespace @ID@>>}
data:
  cert: {{ b64enc $certificate.Cert }}
  key: {{ b64enc $certificate.Key }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: gate-environment, namespace: <<namespace @ID@>>}
data: {LEVEL: info}
---
apiVersion: <<kind @ID@.example>>/v1
kind: <<kind Widget>>
metadata: {name: default, namespace: <<namespace @ID@>>}
---
apiVersion: v1
kind: Service
metadata: {name: gate}
spec:
  selector: {app: gate}
  ports: [{port: 443, targetPort: <<port 9443>>}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: gate}
spec:
  selector: {matchLabels: {app: gate}}
  template:
    metadata: {labels: {app: <<name gate>>}}
    spec:
      nodeSelector: {kubernetes.io/os: <<name linux>>}
      containers:
        - name: server
          image: @IMAGE@
          imagePullPolicy: Never
          command: [python3, -m, webhook_server, webhook, --mode=allow]
          args: [--port=9443, --health-port=8081, --cert=/tls/tls.crt, --key=/tls/tls.key]
          startupProbe: {tcpSocket: {port: <<port 9443>>}, periodSeconds: 1, failureThreshold: 300}
          readinessProbe: {httpGet: {port: <<port 8081>>}, periodSeconds: 1}
          livenessProbe: {httpGet: {port: 8081}, failureThreshold: 30}
          envFrom: [{configMapRef: {name: <<name gate-environment>>}}]
          volumeMounts: [{name: tls, mountPath: /tls}]
      volumes:
        - name: tls
          secret:
            secretName: <<name gate-tls>>
            items: [{key: <<key cert>>, path: tls.crt}, {key: <<key key>>, path: tls.key}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: <<kind ValidatingWebhookConfiguration>>
metadata: {name: @ID@}
webhooks:
  - name: gate.acme.example
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector: {matchLabels: {gate: enabled}}
    clientConfig:
      caBundle: {{ b64enc $ca.Cert }}
      service: {name: gate, namespace: <<namespace @ID@>>, port: <<port 443>>}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]
