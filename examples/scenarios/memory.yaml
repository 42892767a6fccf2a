# yaml-language-server: $schema=../../docs/schemas/scenario.schema.json
# A suite for @modelcontextprotocol/server-memory. Give it an empty folder with --var folder=PATH.
version: 1
server:
  command: mcp-server-memory
  # Under load each user starts a server, which needs a file of its own.
  env: { MEMORY_FILE_PATH: "{{folder}}/graph-{{user}}.jsonl" }

setup:
  - tool: create_entities
    arguments:
      entities: [{ name: Atlas, entityType: book, observations: [] }]

tests:
  - name: files {{city}} in the atlas
    rows: cities.csv
    weight: 3
    steps:
      - tool: create_entities
        arguments:
          entities: [{ name: "{{city}}", entityType: city, observations: ["Lies on the {{river}}", "{{postcode}}"] }]
      - tool: search_nodes
        arguments: { query: "on the {{river}}" }
        capture: { found: "$.json.entities[0].name" }
        think: [5ms, 20ms]
      - tool: create_relations
        arguments:
          relations: [{ from: Atlas, to: "{{found}}", relationType: shows }]
      - tool: open_nodes
        arguments: { names: [Atlas, "{{found}}"] }
        expect:
          json: { relations: [{ from: Atlas, to: "{{city}}" }] }
          at:
            "$.json.entities[?@.name == '{{city}}'].observations[*]": { contains: "{{postcode}}" }
      - tool: delete_entities
        arguments: { entityNames: ["{{city}}"] }

  - name: refuses a note on what it does not know
    steps:
      - tool: add_observations
        arguments:
          observations: [{ entityName: Atlantis, contents: [Sank] }]
        expect: { error: { contains: Atlantis } }

  - name: offers its graph as a resource
    steps:
      - method: resources/list
        capture: { uri: "$.result.resources[0].uri" }
      - resource: "{{uri}}"
        expect:
          at: { "$.json.entities[*].name": [Atlas] }

teardown:
  - tool: delete_entities
    arguments: { entityNames: [Atlas] }
  - tool: read_graph
    expect: { json: { entities: [], relations: [] } }
