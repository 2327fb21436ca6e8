# docs/guides/kubernetes.md says how to use these.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: greenroom
labels:
  - pairs: {app.kubernetes.io/name: greenroom}
    includeSelectors: true
resources:
  - namespace.yaml
  - redis.yaml
  - learner.yaml
  - workers.yaml
  - simulator.yaml
  - results.yaml
patches:
  - path: pod.yaml
    target: {kind: Deployment|Job}
configMapGenerator:
  - name: run
    literals:
      - GREENROOM_TARGET=/opt/greenroom/demo.toml
      - GREENROOM_ARGS=
      - GREENROOM_ACTOR_ARGS=
      - GREENROOM_SIMULATOR=CartPole-v1
