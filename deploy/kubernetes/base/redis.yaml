apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/component: redis}
    spec:
      containers:
        - name: redis
          image: greenroom-redis
          volumeMounts: [{name: secrets, mountPath: /secrets, readOnly: true}]
          ports: [{containerPort: 6379}]
          readinessProbe: {tcpSocket: {port: 6379}, periodSeconds: 2}
          livenessProbe: {tcpSocket: {port: 6379}}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 1Gi}
      volumes:
        - name: secrets
          secret: {secretName: greenroom, items: [{key: redis-password, path: redis-password}]}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: {app.kubernetes.io/component: redis}
  ports: [{port: 6379}]
