# Two pods that the webhook takes, and one that its matchCondition exempts.
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop, tagger.example.com/tag: "yes"}
    spec:
      serviceAccountName: shop
      containers:
        - {name: shop, image: example.invalid/shop:1}
---
apiVersion: v1
kind: Namespace
metadata: {name: exempt, labels: {tagging: enabled}}
---
apiVersion: v1
kind: Pod
metadata: {name: spared, namespace: exempt, labels: {app: spared, spared: "yes", tagger.example.com/tag: "yes"}}
spec:
  containers:
    - {name: spared, image: example.invalid/shop:1}
