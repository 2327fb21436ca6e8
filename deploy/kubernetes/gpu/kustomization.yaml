# The base, with the learner on one NVIDIA GPU.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
images:
  - {name: greenroom-learner, newTag: cuda}
patches:
  - target: {kind: Job, name: learner}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/nvidia.com~1gpu, value: 1}
      # Otherwise it would train on the CPU when the GPU cannot be used. A --device in GREENROOM_ARGS wins.
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --device}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: cuda}
      # GKE mounts the driver's libraries here, and does not tell the loader.
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: LD_LIBRARY_PATH, value: /usr/local/nvidia/lib64}
      - op: add
        path: /spec/template/spec/tolerations
        value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
