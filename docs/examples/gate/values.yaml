image: example.invalid/gate:1
replicas: 1
