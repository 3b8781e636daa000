# Copies Argo CD's credential plugin for EKS, GKE and AKS to /plugins/argocd-k8s-auth. Point the
# image "argocd" at Argo CD's with "images:" (docs/install.md).
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

patches:
- path: deployment.yaml
