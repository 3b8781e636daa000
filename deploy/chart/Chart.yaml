apiVersion: v2
name: sharder
description: Spreads the objects of Kubernetes controllers over their instances, without a webhook.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
