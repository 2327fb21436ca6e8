apiVersion: v1
kind: Namespace
metadata:
  name: greenroom
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# It has no values, so that none is ever a default. Pods wait until it is given `token` and `redis-password`.
apiVersion: v1
kind: Secret
metadata:
  name: greenroom
