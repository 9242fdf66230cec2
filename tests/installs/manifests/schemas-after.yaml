# Each field changes in another way. The last four refuse nothing that was taken before.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gears.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Gear, plural: gears}
  versions:
    - {name: v1beta1, served: false, storage: false, schema: {openAPIV3Schema: {type: object}}}
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                choices: {type: string, enum: [a, c]}
                most: {type: integer, maximum: 5}
                least: {type: integer, minimum: 1}
                longest: {type: string, maxLength: 8}
                shortest: {type: string, minLength: 2}
                manyItems: {type: array, items: {type: string}, maxItems: 3}
                fewItems: {type: array, items: {type: string}, minItems: 1}
                manyKeys: {type: object, additionalProperties: {type: string}, maxProperties: 2}
                fewKeys: {type: object, additionalProperties: {type: string}, minProperties: 1}
                pattern: {type: string, pattern: '^[a-z]*$'}
                format: {type: string, format: date}
                type: {type: integer}
                nested: {type: object, properties: {needed: {type: string}}, required: [needed]}
                unique: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                nulls: {type: array, items: {type: string}}
                range: {type: object, properties: {from: {type: integer}, to: {type: integer}}, x-kubernetes-validations: [{rule: '!has(self.from) || !has(self.to) || self.from <= self.to'}]}
                fixed: {type: string, maxLength: 9, x-kubernetes-validations: [{rule: self == oldSelf}]}
                defaulted: {type: integer, default: 2}
                loosened: {type: integer, maximum: 9}
                described: {type: string, description: Only words change.}
                added: {type: string}
