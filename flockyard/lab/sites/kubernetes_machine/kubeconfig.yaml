apiVersion: v1
kind: Config
current-context: lab
contexts:
  - {name: lab, context: {cluster: lab, user: admin}}
clusters:
  - name: lab
    cluster: {server: "https://10.96.0.1", certificate-authority: /etc/kubernetes/cluster.crt}
users:
  - name: admin
    user:
      client-certificate: /etc/kubernetes/cluster.crt
      client-key: /etc/kubernetes/cluster.key
