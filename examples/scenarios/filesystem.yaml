# yaml-language-server: $schema=../../docs/schemas/scenario.schema.json
# A suite for @modelcontextprotocol/server-filesystem. Give it an empty folder with --var folder=PATH.
version: 1
server:
  command: [mcp-server-filesystem, "{{folder}}"]
variables:
  home: "{{folder}}/user-{{user}}"

setup:
  - tool: create_directory
    arguments: { path: "{{home}}" }

tests:
  - name: writes, edits and finds a note on {{city}}
    rows: cities.csv
    weight: 4
    steps:
      - tool: write_file
        arguments: { path: "{{home}}/{{city}}.txt", content: "{{city}}\nunknown" }
      - tool: edit_file
        arguments:
          path: "{{home}}/{{city}}.txt"
          edits: [{ oldText: unknown, newText: "On the {{river}}" }]
        expect: { text: { matches: "\\+On the {{river}}" } }
      - tool: search_files
        arguments: { path: "{{home}}", pattern: "{{city}}" }
        capture: { file: $.text }
      - tool: read_text_file
        arguments: { path: "{{file}}", tail: 1 }
        expect: { text: "On the {{river}}" }
      - tool: directory_tree
        arguments: { path: "{{home}}" }
        expect:
          at: { $.json: { contains: { name: "{{city}}.txt", type: file } } }

  - name: keeps to its folder
    steps:
      - tool: list_directory
        arguments: { path: "{{folder}}/.." }
        expect: { error: { contains: Access denied } }
