apiVersion: v2
name: gate
description: A validating webhook for pods, with a fault for the tutorial to find.
version: 1.0.0
