# Each kind of object that a mocks file can have.
version: 1
server: { revisions: [2025-11-25], pageSize: 2, strict: true, quirks: [getHangs], bearer: { ada: a }, extensions: { a/b: {} } }
tools: [listed]
ignore: /at
order: [first]
mocks:
  - tool: a
    name: first
    when: { arguments: { a: 1 }, headers: { X-Team: a }, not: { transport: sse } }
    expect: { min: 1 }
    chance: 0.5
    onCall: [1]
    replies:
      - plain
      - { text: a, task: { optional: true, ttl: 1s }, completeElicitation: "https://a.example" }
      - { text: a, times: 2, delay: 1s, notify: tools, log: { level: info, data: a } }
      - fault:
          - hang
          - { status: 503, headers: { Retry-After: 1 }, body: busy }
          - { delay: 1s }
          - { jitter: [1s, 2s] }
          - { endlessProgress: 1s }
          - { htmlPage: 502 }
          - { rateLimit: 1s }
          - { oversized: 100 }
          - { nextCursor: a }
          - { cutAfter: 10 }
          - { drip: 1s }
          - { interrupt: 1s }
          - { stdoutNoise: a }
          - { stderrFlood: 10 }
          - { afterResponder: reset }
