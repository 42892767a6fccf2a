// A client on version 1 of the official TypeScript SDK, which has the tasks of 2025-11-25. It runs
// two of the `everything` fixture, and prints the last message of each as one JSON array.
//
//   older_task_client.ts URL

import { Client } from "sdk-1.24/client/index.js";
import { StreamableHTTPClientTransport } from "sdk-1.24/client/streamableHttp.js";
import { ElicitRequestSchema } from "sdk-1.24/types.js";

const client = new Client({ name: "tasks", version: "1.0.0" }, { capabilities: { elicitation: {} } });
client.setRequestHandler(ElicitRequestSchema, () => ({
  action: "accept",
  content: { confirm: true },
}));
await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2] ?? "")));
// The list tells it which tools to call as tasks.
await client.listTools();

async function run(name: string, values: Record<string, unknown>): Promise<unknown> {
  let last;
  for await (last of client.experimental.tasks.callToolStream({ name, arguments: values }));
  return last;
}

console.log(JSON.stringify([await run("confirm_delete", { filename: "a" }), await run("slow_compute", {})]));
await client.close();
