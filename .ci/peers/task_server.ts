// A server on the official TypeScript SDK whose tools are tasks of the extension. `greet` asks for
// a name, `fail` fails, and `wait` runs until it is cancelled.
//
//   task_server.ts --transport http|stdio
//
// Over HTTP it prints its URL, and ends with its standard input.

import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import { toNodeHandler } from "@modelcontextprotocol/node";
import * as mcp from "@modelcontextprotocol/server";
import {
  InMemoryTaskStore,
  type TaskHandle,
  TasksExtension,
} from "@modelcontextprotocol/server/ext/tasks";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const store = new InMemoryTaskStore();

const tools: Record<string, (task: TaskHandle) => Promise<void>> = {
  async greet(task) {
    const requestedSchema = { type: "object", properties: { name: { type: "string" } } } as const;
    const { who } = await task.requireInput({
      who: { method: "elicitation/create", params: { message: "Who?", requestedSchema } },
    });
    await task.complete({ content: [{ type: "text", text: JSON.stringify(who) }] });
  },
  fail: (task) => task.fail({ code: -32603, message: "broken" }),
  wait: (task) => task.status("waiting"),
};

function newServer(): mcp.McpServer {
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: 10 });
  const server = new mcp.McpServer({ name: "tasks", version: "1.0.0" }, { extensions: [tasks] });
  for (const [name, work] of Object.entries(tools)) {
    server.registerTool(name, {}, async (context) => {
      const task = await tasks.create(context);
      void work(store.handle(task.taskId));
      return task;
    });
  }
  return server;
}

if (process.argv.includes("stdio")) {
  serveStdio(newServer, { legacy: "reject" });
} else {
  const handle = toNodeHandler(mcp.createMcpHandler(newServer, { legacy: "reject" }));
  const listener = createServer((request, response) => void handle(request, response));
  listener.listen(0, "127.0.0.1", () => {
    const { port } = listener.address() as AddressInfo;
    console.log(`http://127.0.0.1:${String(port)}/mcp`);
    process.stdin.on("end", () => process.exit()).resume();
  });
}
