clusters: [{name: node, cluster: {server: "https://127.0.0.1:6443", certificate-authority: /var/lib/tls.crt}}]
users: [{name: admin, user: {token: secret}}]
contexts: [{name: node, context: {cluster: node, user: admin}}]
current-context: node
