// A small agent on the official TypeScript SDK, for a sweep: it lists the tools and calls `pay`.
//
//   agent.ts auto|legacy URL-or-COMMAND ARGS...

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [era, command = "", ...args] = process.argv.slice(2);
const options = { timeout: 5000 };

const client = new Client(
  { name: "agent", version: "1.0.0" },
  { versionNegotiation: { mode: era === "auto" ? "auto" : "legacy" } },
);
const transport =
  args.length > 0
    ? new StdioClientTransport({ command, args })
    : new StreamableHTTPClientTransport(new URL(command));
try {
  await client.connect(transport, options);
  const { tools } = await client.listTools(undefined, options);
  const { content } = await client.callTool({ name: "pay", arguments: { euros: 5 } }, options);
  console.log(JSON.stringify([tools.map((tool) => tool.name), content]));
} finally {
  await client.close();
}
