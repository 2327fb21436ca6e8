apiVersion: apps/v1
kind: Deployment
metadata:
  name: simulator
spec:
  strategy: {type: Recreate}  # It may be too heavy to run twice.
  selector:
    matchLabels: {app.kubernetes.io/component: simulator}
  template:
    metadata:
      labels: {app.kubernetes.io/component: simulator}
    spec:
      containers:
        - name: simulator
          image: greenroom-simulator:light
          args: [simulator, --listen, "0.0.0.0:7100", --set, simulator.direct_port=7102]
          envFrom: [{configMapRef: {name: run}}]
          env:
            - {name: GREENROOM_TOKEN, valueFrom: {secretKeyRef: {name: greenroom, key: token}}}
          ports: [{containerPort: 7100}, {containerPort: 7101}, {containerPort: 7102}]
          readinessProbe: {tcpSocket: {port: 7100}, periodSeconds: 1}
          livenessProbe:
            exec: {command: [python, -P, -m, greenroom._container.health]}
            periodSeconds: 30
            timeoutSeconds: 15
          resources:
            requests: {cpu: "1", memory: 256Mi}
            limits: {memory: 4Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: simulator
spec:
  selector: {app.kubernetes.io/component: simulator}
  ports: [{name: handle, port: 7100}, {name: attach, port: 7101}, {name: direct, port: 7102}]
