version: 1
server: { strict: true }
mocks:
  - resourceTemplate: "a://{b}"
    replies: [{ fault: hang, times: 2 }, { text: done, task: { ttl: 1m } }]
