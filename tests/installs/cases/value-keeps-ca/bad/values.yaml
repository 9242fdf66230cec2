tls:
  reuse: false
  verbose: false
server:
  replicas: 1
metrics:
  replicas: 1
hook:
  failurePolicy: Fail
