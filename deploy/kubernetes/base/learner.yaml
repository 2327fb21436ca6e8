# A Job, so that a learner that dies resumes its run, and one that finishes does not start another.
apiVersion: batch/v1
kind: Job
metadata:
  name: learner
spec:
  backoffLimit: 20
  podFailurePolicy:
    rules:
      # Bad settings do not get better.
      - {action: FailJob, onExitCodes: {operator: In, values: [2]}}
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
  template:
    metadata:
      labels: {app.kubernetes.io/component: learner}
    spec:
      restartPolicy: Never
      containers:
        - name: learner
          image: greenroom-learner:cpu
          args: [learner, $(GREENROOM_TARGET), --listen, "0.0.0.0:7000", --out, /runs, --resume-or-new]
          envFrom: [{configMapRef: {name: run}}]
          env:
            - {name: GREENROOM_TOKEN, valueFrom: {secretKeyRef: {name: greenroom, key: token}}}
            - {name: REDIS_PASSWORD, valueFrom: {secretKeyRef: {name: greenroom, key: redis-password}}}
            - {name: GREENROOM_REDIS, value: "redis://:$(REDIS_PASSWORD)@redis:6379"}
            - {name: GREENROOM_HOST_SCALE, value: kubectl -n greenroom scale deployment actor --replicas=N}
          ports: [{containerPort: 7000}]
          volumeMounts: [{name: runs, mountPath: /runs}]
          readinessProbe: {tcpSocket: {port: 7000}, periodSeconds: 1}
          livenessProbe:
            exec: {command: [python, -P, -m, greenroom._container.health]}
            periodSeconds: 30
            timeoutSeconds: 15
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {cpu: "4", memory: 16Gi}
      volumes:
        - {name: runs, persistentVolumeClaim: {claimName: runs}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: learner
spec:
  selector: {app.kubernetes.io/component: learner}
  ports: [{port: 7000}]
