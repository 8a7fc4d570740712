# live
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: a}, spec: {paramKind: {apiVersion: v1, kind: ConfigMap}}}
---
# live
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: a}, spec: {policyName: a, paramRef: {name: limits}}}
---
# live
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: b}, spec: {paramKind: {apiVersion: shop.test/v1, kind: Queue}}}
---
# live
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: b}, spec: {policyName: b, paramRef: {selector: {matchLabels: {parameter: "yes"}}}}}
---
# live
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: c}, spec: {paramKind: {apiVersion: v1, kind: Secret}}}
---
# live
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: c}, spec: {policyName: c, paramRef: {name: limits}}}
---
# live
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: d}, spec: {paramKind: {apiVersion: v1, kind: ConfigMap}}}
---
# live
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: d}, spec: {policyName: d, paramRef: {selector: {}}}}
---
# live
{apiVersion: v1, kind: ConfigMap, metadata: {name: limits}, data: {most: KEPT-BY-NAME}}
---
# live
{apiVersion: v1, kind: ConfigMap, metadata: {name: other}, data: {token: MARKER}}
---
# live
{apiVersion: v1, kind: Secret, metadata: {name: limits}, stringData: {token: MARKER}}
---
# live
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.shop.test}
spec:
  group: shop.test
  names: {kind: Queue, plural: queues}
  conversion: {strategy: Webhook, webhook: {clientConfig: {url: "https://shop.test/MARKER"}}}
  versions:
  - name: v1
    served: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            description: MARKER
            properties:
              size: {type: integer}
              login: {type: string}
              values: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
# live
{apiVersion: shop.test/v1, kind: Queue, metadata: {name: limits, labels: {parameter: "yes"}}, spec: {login: KEPT-BY-LABEL}}
---
# live
apiVersion: shop.test/v1
kind: Queue
metadata:
  name: orders
  annotations:
    note: MARKER
    kubectl.kubernetes.io/last-applied-configuration: '{"spec": {"login": "MARKER", "list": ["MARKER"]}}'
spec: {size: 424242, login: MARKER, values: {pin: 987654, users: [{password: MARKER}]}}
status: {said: MARKER}
