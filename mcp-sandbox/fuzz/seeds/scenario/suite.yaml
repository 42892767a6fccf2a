version: 1
server: { command: server, args: [a], env: { KEY: "{{env.KEY}}" } }
variables: { city: Paris, id: "{{user}}-{{iteration}}" }
setup:
  - tool: open
    capture: { key: $.json.id }
tests:
  - name: weather in {{town}}
    weight: 2
    rows: [{ town: Lyon }]
    steps:
      - tool: weather
        arguments: { city: "{{town}}", days: [1, 2.5] }
        answers: { elicitation: decline }
        timeout: 2s
        think: 1ms
        expect:
          text: { matches: "^[0-9]+ .C$" }
          json: { ok: true }
          within: 1s
          at: { "$.json.days[?@.rain > 1].name": { length: { min: 1 } } }
      - prompt: greet
        expect: { error: { code: -32602, contains: name } }
teardown:
  - method: ping
