# kubectl apply --kustomize deploy
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [kubernetes/server.yaml]
configMapGenerator:
  - name: modcast-haproxy
    files: [haproxy.cfg]
images:
  - name: modcast
    newName: registry.example.org/modcast
