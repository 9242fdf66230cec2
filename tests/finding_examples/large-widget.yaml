apiVersion: acme.example/v1
kind: Widget
metadata: {name: large, namespace: acme}
spec: {width: 20, height: 10}
