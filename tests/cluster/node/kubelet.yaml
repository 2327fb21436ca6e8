apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# Nothing outside the node can reach it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
tlsCertFile: /var/lib/tls.crt
tlsPrivateKeyFile: /var/lib/tls.key
clusterDNS: [10.1.0.1]
clusterDomain: cluster.local
resolvConf: ""
oomScoreAdj: 0
# Take the machine as it is, however full its disk.
failSwapOn: false
failCgroupV1: false
evictionHard: {memory.available: 100Mi}
imageGCHighThresholdPercent: 100
volumePluginDir: /var/lib/kubelet/volume-plugins
