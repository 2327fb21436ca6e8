- op: add
  path: /spec/template/spec/securityContext
  value: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
- {op: add, path: /spec/template/spec/automountServiceAccountToken, value: false}
- {op: add, path: /spec/template/spec/enableServiceLinks, value: false}
# An env has a minute to close.
- {op: add, path: /spec/template/spec/terminationGracePeriodSeconds, value: 70}
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
# A new build has the same tag, so a node's own copy may be old.
- {op: add, path: /spec/template/spec/containers/0/imagePullPolicy, value: Always}
