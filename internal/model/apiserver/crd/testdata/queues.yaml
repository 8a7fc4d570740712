apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queues.shop.test}
spec:
  group: shop.test
  scope: Namespaced
  names: {kind: Queue, plural: queues}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}, scale: {specReplicasPath: .spec.max, statusReplicasPath: .status.max}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          spec:
            type: object
            required: [zone, min]
            x-kubernetes-validations:
            - {rule: self.min <= self.max, message: min exceeds max}
            - {rule: "!has(oldSelf.disk) || has(self.disk)", message: the disk cannot be removed}
            properties:
              zone:
                type: string
                maxLength: 20
                pattern: ^[a-z-]+$
                x-kubernetes-validations: [{rule: self == oldSelf, message: is immutable}]
              mode: {type: string, enum: [fast, safe], default: safe}
              min: {type: integer, minimum: 0}
              max: {type: integer, default: 4}
              since: {type: string, format: date-time}
              disk:
                type: object
                oneOf: [{required: [size]}, {required: [claim]}]
                properties:
                  size:
                    type: integer
                    x-kubernetes-validations: [{rule: self >= oldSelf, message: cannot shrink}]
                  claim: {type: string}
              routes:
                type: array
                maxItems: 8
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items:
                  type: object
                  required: [name]
                  properties:
                    name: {type: string, minLength: 1}
                    port: {x-kubernetes-int-or-string: true}
                    durable: {type: boolean}
              weights: {type: object, additionalProperties: {type: number}}
              settings: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: shop.test/v1
kind: Queue
metadata: {name: orders}
spec:
  zone: north
  mode: fast
  min: 3
  max: 5
  since: "2026-01-02T03:04:05Z"
  disk: {size: 10}
  routes: [{name: paid, port: 5672, durable: true}, {name: open, port: amqp}]
  weights: {shop.test/paid: 0.5}
  settings: {retry: {times: 3, pause: 1s}}
---
apiVersion: shop.test/v1
kind: Queue
metadata: {name: mails}
spec:
  zone: south
  min: 4
  disk: {claim: mails}
