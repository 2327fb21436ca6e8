# A pod to copy the results from, since the learner's has ended by then. It runs only while it is scaled up,
# because it holds the volume on its node. Applying these again scales it down.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: results
spec:
  replicas: 0
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: results}
  template:
    metadata:
      labels: {app.kubernetes.io/component: results}
    spec:
      affinity:
        podAffinity:  # While the learner runs, only its node can mount the volume.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/component: learner}
      tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]  # That node may have a GPU.
      containers:
        - name: results
          image: greenroom-actor:light
          command: [sh, -c, "trap 'exit 0' TERM; sleep infinity & wait"]
          volumeMounts: [{name: runs, mountPath: /runs, readOnly: true}]
          resources:
            requests: {cpu: 10m, memory: 16Mi}
            limits: {memory: 256Mi}
      volumes:
        - {name: runs, persistentVolumeClaim: {claimName: runs}}
