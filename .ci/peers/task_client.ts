// A client on the official TypeScript SDK that runs the tasks of the `everything` fixture with the
// extension. It prints the last state of each as one JSON array.
//
//   task_client.ts URL

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { TasksClientExtension, type TerminalTask } from "@modelcontextprotocol/client/ext/tasks";

const tasks = new TasksClientExtension();
const client = new Client(
  { name: "tasks", version: "1.0.0" },
  { capabilities: { elicitation: {} }, extensions: [tasks], versionNegotiation: { mode: "auto" } },
);
await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2] ?? "")));

async function run(name: string, values: Record<string, unknown>): Promise<TerminalTask> {
  const outcome = await tasks.callTool({ name, arguments: values });
  if (outcome.kind !== "task") throw new Error(`${name} began no task`);
  const { taskId } = outcome.task;
  if (name === "slow_compute") await tasks.cancel(taskId);
  return tasks.waitFor(taskId, {
    async onUpdate(task) {
      if (task.status !== "input_required") return;
      await tasks.update(taskId, { confirm: { action: "accept", content: { confirm: true } } });
    },
  });
}

const ended = await Promise.all([
  run("confirm_delete", { filename: "a" }),
  run("failing_job", {}),
  run("protocol_error_job", {}),
  run("slow_compute", { seconds: 60 }),
]);
console.log(JSON.stringify(ended));
await client.close();
