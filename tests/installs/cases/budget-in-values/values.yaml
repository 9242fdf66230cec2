replicas: 1
port: 9443
budget:
  minAvailable: 1
