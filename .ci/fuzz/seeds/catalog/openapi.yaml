openapi: 3.1.0
common: &common {tags: [a], summary: "Fire"}
paths:
  /k/{id}:
    parameters: [{name: id, in: path, required: true}, {$ref: '#/P'}]
    put:
      <<: *common
      description: |
        Slowly
      requestBody: {content: {application/json: {schema: {$ref: '#/S'}}}}
P: {name: p, type: string}
S: {properties: {next: {$ref: '#/S'}}}
