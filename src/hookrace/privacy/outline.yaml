# The fields of Kubernetes' own kinds that a report may show. For a custom kind, only `identity` is shown.
#   all:     the field and everything in it
#   keys:    the keys of a map, without their values
#   message: text that the cluster wrote, which may quote a private value
#   url:     private, but a message may name its host and port
#   skip:    neither shown nor private
identity: &identity
  apiVersion: all
  kind: all
  metadata: &metadata
    name: all
    generateName: all
    namespace: all
    labels: all
    finalizers: all
    ownerReferences: all
    uid: all
    generation: all
    resourceVersion: all
    creationTimestamp: all
    deletionTimestamp: all
    managedFields: skip
    annotations:
      "*": keys
      cert-manager.io/inject-ca-from: all
      cert-manager.io/inject-ca-from-secret: all
      cert-manager.io/allow-direct-injection: all
      admissions.enforcer/disabled: all
      helm.sh/hook: all
      helm.sh/hook-weight: all
      helm.sh/hook-delete-policy: all
      helm.sh/resource-policy: all

# YAML anchors that the rules under `object` reuse.
parts:
  - &handler
    httpGet: {port: all, scheme: all}
    tcpSocket: {port: all}
    grpc: {port: all}
    sleep: all
    exec: {}
    initialDelaySeconds: all
    periodSeconds: all
    timeoutSeconds: all
    successThreshold: all
    failureThreshold: all
  - &container
    name: all
    image: all
    imagePullPolicy: all
    restartPolicy: all
    ports: all
    env: {name: all, valueFrom: all}
    envFrom: all
    resources: all
    volumeMounts: all
    securityContext: all
    terminationMessagePath: all
    terminationMessagePolicy: all
    readinessProbe: *handler
    livenessProbe: *handler
    startupProbe: *handler
    lifecycle: {preStop: *handler, postStart: *handler}
  - &pod
    containers: *container
    initContainers: *container
    volumes:
      name: all
      secret: all
      configMap: all
      projected: all
      downwardAPI: all
      emptyDir: all
      hostPath: all
      persistentVolumeClaim: all
    serviceAccount: all
    serviceAccountName: all
    automountServiceAccountToken: all
    imagePullSecrets: all
    nodeName: all
    nodeSelector: all
    affinity: all
    tolerations: all
    topologySpreadConstraints: all
    priorityClassName: all
    schedulerName: all
    securityContext: all
    hostNetwork: all
    dnsPolicy: all
    restartPolicy: all
    terminationGracePeriodSeconds: all
  - &template {metadata: *metadata, spec: *pod}
  - &client {service: all, url: url, caBundle: skip}
  - &ended {exitCode: all, reason: all, startedAt: all, finishedAt: all, message: message}
  - &state {running: all, waiting: *ended, terminated: *ended}
  - &containerStatus {name: all, image: all, ready: all, started: all, restartCount: all, state: *state, lastState: *state}

object:
  <<: *identity
  # Secrets and ConfigMaps
  type: all
  data: {"*": keys}
  stringData: {"*": keys}
  binaryData: {"*": keys}
  # RBAC
  rules: all
  roleRef: all
  subjects: all
  # Events
  involvedObject: all
  # EndpointSlices
  addressType: all
  endpoints: all
  ports: all
  webhooks:
    name: all
    clientConfig: *client
    rules: all
    failurePolicy: all
    matchPolicy: all
    reinvocationPolicy: all
    sideEffects: all
    timeoutSeconds: all
    admissionReviewVersions: all
    namespaceSelector: all
    objectSelector: all
    matchConditions: all
  spec:
    <<: *pod
    # Workloads and PodDisruptionBudgets
    template: *template
    jobTemplate: {spec: {template: *template}}
    selector: all
    replicas: all
    strategy: all
    updateStrategy: all
    minReadySeconds: all
    revisionHistoryLimit: all
    progressDeadlineSeconds: all
    serviceName: all
    minAvailable: all
    maxUnavailable: all
    # Services and NetworkPolicies
    type: all
    ports: all
    clusterIP: all
    clusterIPs: all
    podSelector: all
    policyTypes: all
    ingress: all
    egress: all
    # Namespaces, quotas and signing requests
    finalizers: all
    hard: all
    username: all
    signerName: all
    # CustomResourceDefinitions
    group: all
    names: all
    scope: all
    versions: {name: all, served: all, storage: all, "*": skip}
    conversion: {strategy: all, webhook: {clientConfig: *client, conversionReviewVersions: all}}
    # Admission policies, whose denial messages quote these fields
    matchConstraints: all
    matchResources: all
    matchConditions: all
    failurePolicy: all
    variables: all
    validations: all
    validationActions: all
    paramKind: all
    paramRef: all
    policyName: all
    # cert-manager
    secretName: all
    dnsNames: all
    ipAddresses: all
    commonName: all
    duration: all
    isCA: all
    usages: all
    issuerRef: all
    selfSigned: {}
    ca: {secretName: all}
  status:
    "*": skip
    phase: all
    podIP: all
    observedGeneration: all
    replicas: all
    readyReplicas: all
    updatedReplicas: all
    availableReplicas: all
    desiredNumberScheduled: all
    numberAvailable: all
    conditions: {type: all, status: all, reason: all, lastTransitionTime: all, message: message, "*": skip}
    containerStatuses: {<<: *containerStatus, "*": skip}
    initContainerStatuses: {<<: *containerStatus, "*": skip}
