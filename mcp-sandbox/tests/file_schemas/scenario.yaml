# Each kind of object that a scenario can have.
version: 1
protocol: 2025-11-25
strict: [stdout-noise]
server: { command: my-server, args: [--quiet], env: { LEVEL: 1 } }
servers: { other: "http://other.invalid/mcp" }
variables: { city: Paris }
answers: { roots: ["file:///work"] }
setup: { action: MCP_TOOL_LIST, label: list }
tests:
  - name: all
    protocol: [2025-11-25]
    weight: 0.5
    rows: [{ id: 1 }]
    steps:
      - tool: a
        server: other
        arguments: { id: "{{id}}" }
        answers: { elicitation: [{ name: Ada }, decline], sampling: Hm }
        timeout: 1s
        retry: { times: 2, every: 1s }
        think: [1s, 2s]
        literal: false
        capture: { found: $.json.id }
        expect:
          text: { matches: a, length: 1, exists: true }
          json: { a: 1 }
          at: { $.json.a: { type: string, min: 1 }, $.json.b: { plain: 1 } }
          error: { code: -32602, contains: a, optional: true }
          within: 1s
          progress: [1, { total: 2 }]
          logs: { level: info }
          questions: { message: a }
      - { resource: "a:b", retry: 3, expect: { error: true, logs: 2 } }
teardown: [{ method: ping }]
