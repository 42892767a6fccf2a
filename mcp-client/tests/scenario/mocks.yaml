# The server that the scenarios of these tests run against.
version: 1
mocks:
  - tool: hello
    reply: Hello, Ada
  - tool: count
    reply: "42"
  - tool: notes
    reply:
      structured:
        id: 12345678901234567890123
        owner: { name: Ada, admin: true, boss: null }
        tags: [red, green]
        notes:
          - { id: 1, title: "It's milk", done: true }
          - { id: 2, title: Tea, done: false }
  - tool:
      name: echo
      inputSchema:
        type: object
        properties:
          text: { type: string }
          count: { type: integer }
          price: { type: number }
          flag: { type: boolean }
          limit: { anyOf: [{ type: integer }, { type: "null" }] }
          items: { type: array, items: { $ref: "#/$defs/item" } }
        $defs:
          item: { type: object, properties: { zip: { type: string }, size: { type: integer } } }
    reply: { structured: "{{arguments}}" }
  - tool: refuse
    reply: { toolError: "No such note: {{arguments}}" }
  - tool: broken
    reply: { error: { code: -32602, message: A query is needed, data: { field: query } } }
  - tool: hang
    reply: { fault: hang }
  - tool: slow
    reply: { text: done, delay: 50ms }
  - tool: build
    reply:
      text: built
      progress: [{ progress: 1, total: 2, message: halfway }, { progress: 2, total: 2 }]
      log: [{ level: info, data: starting }, { level: error, data: { disk: full } }]
  - tool: ask
    reply:
      ask:
        form:
          method: elicitation/create
          params:
            message: How old are you?
            requestedSchema: { type: object, properties: { age: { type: integer } } }
      structured: "{{answers.form}}"
  - tool: think
    reply:
      ask:
        model: { method: sampling/createMessage, params: { messages: [], maxTokens: 5 } }
        roots: { method: roots/list, params: {} }
      text: "{{answers.model.content.text}} in {{answers.roots.roots.0.uri}}"
  - tool: deviate
    reply: { text: fine, fault: stringId }
  - resourceTemplate: "notes://{id}"
    reply: '{"id": "{{variables.id}}"}'
  - prompt: greet
    reply: "Greet {{arguments}}"
