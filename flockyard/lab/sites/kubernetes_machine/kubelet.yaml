apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication:
  x509: {clientCAFile: /etc/kubernetes/cluster.crt}
tlsCertFile: /etc/kubernetes/cluster.crt
tlsPrivateKeyFile: /etc/kubernetes/cluster.key

# The kernel is the host's: fail rather than tune it, and leave its memory and cgroups alone.
protectKernelDefaults: true
oomScoreAdj: 0
failSwapOn: false
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
evictionHard: {memory.available: "0%"}

# The image cannot be pulled again.
imageGCHighThresholdPercent: 100
nodeLeaseDurationSeconds: 240
