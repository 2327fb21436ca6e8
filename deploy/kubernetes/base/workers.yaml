# They name no replicas, so that applying these again does not undo `kubectl scale`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: actor
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: actor}
  template:
    metadata:
      labels: {app.kubernetes.io/component: actor}
    spec:
      containers:
        - name: actor
          image: greenroom-actor:light
          args: [actor, --learner, "learner:7000", --stay]
          envFrom: [{configMapRef: {name: run}}]
          env:
            - {name: GREENROOM_TOKEN, valueFrom: {secretKeyRef: {name: greenroom, key: token}}}
          livenessProbe:
            exec: {command: [python, -P, -m, greenroom._container.health]}
            periodSeconds: 30
            timeoutSeconds: 15
          resources:
            requests: {cpu: "1", memory: 256Mi}
            limits: {memory: 4Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: evaluator
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: evaluator}
  template:
    metadata:
      labels: {app.kubernetes.io/component: evaluator}
    spec:
      containers:
        - name: evaluator
          image: greenroom-evaluator:light
          args: [evaluator, --learner, "learner:7000", --stay]
          envFrom: [{configMapRef: {name: run}}]
          env:
            - {name: GREENROOM_TOKEN, valueFrom: {secretKeyRef: {name: greenroom, key: token}}}
          livenessProbe:
            exec: {command: [python, -P, -m, greenroom._container.health]}
            periodSeconds: 30
            timeoutSeconds: 15
          resources:
            requests: {cpu: "0.25", memory: 256Mi}
            limits: {memory: 4Gi}
