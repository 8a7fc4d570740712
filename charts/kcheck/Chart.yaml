apiVersion: v2
name: kcheck
description: An admission webhook that refuses workloads which will not start
type: application
version: 0.1.0
appVersion: "0.1.0"
# The webhook configuration uses matchConditions.
kubeVersion: ">=1.28.0-0"
keywords: [admission, webhook, validation]
