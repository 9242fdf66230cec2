# The earlier release of schemas-after.yaml.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gears.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Gear, plural: gears}
  versions:
    - {name: v1beta1, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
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
                choices: {type: string, enum: [a, b, c]}
                most: {type: integer, maximum: 9}
                least: {type: integer}
                longest: {type: string}
                shortest: {type: string}
                manyItems: {type: array, items: {type: string}}
                fewItems: {type: array, items: {type: string}}
                manyKeys: {type: object, additionalProperties: {type: string}}
                fewKeys: {type: object, additionalProperties: {type: string}}
                pattern: {type: string}
                format: {type: string}
                type: {type: string}
                removed: {type: string}
                nested: {type: object, properties: {needed: {type: string}}}
                unique: {type: array, items: {type: string}}
                nulls: {type: array, items: {type: string, nullable: true}}
                range: {type: object, properties: {from: {type: integer}, to: {type: integer}}}
                fixed: {type: string, maxLength: 9}
                defaulted: {type: integer, default: 1}
                loosened: {type: integer, maximum: 5}
                described: {type: string}
