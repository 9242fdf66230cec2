apiVersion: acme.example/v1
kind: Widget
metadata: {name: sample}
spec: {owner: platform-team}
