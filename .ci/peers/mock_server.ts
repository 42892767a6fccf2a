import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

import { test as base, expect } from "vitest";

type Control = (method: string, path: string, body?: unknown) => Promise<unknown>;
type Server = Record<"id" | "url" | "sseUrl", string>;

export const test = base
  .extend("control", { scope: "file" }, async ({}, { onCleanup }): Promise<Control> => {
    const child = spawn("mcp-testkit", ["serve", "--control"]);
    onCleanup(() => void child.kill());
    const [line] = (await once(createInterface(child.stdout), "line")) as [string];
    const { control } = JSON.parse(line) as { control: { url: string; token: string } };
    return async (method, path, body) => {
      const headers = { authorization: `Bearer ${control.token}` };
      const response = await fetch(control.url + path, { method, headers, body: JSON.stringify(body) });
      if (!response.ok) throw new Error(await response.text());
      return response.status === 204 ? undefined : ((await response.json()) as unknown);
    };
  })
  // It starts servers with the given mocks, and verifies them when the test ends.
  .extend("mockServer", ({ control }, { onCleanup }) => {
    const servers: Server[] = [];
    onCleanup(async () => {
      for (const { id } of servers) {
        const verdict = await control("GET", `/${id}/verify`);
        await control("DELETE", `/${id}`);
        expect(verdict).toMatchObject({ ok: true, problems: [] });
      }
    });
    return async (...mocks: unknown[]) => {
      const server = (await control("POST", "", { version: 1, mocks })) as Server;
      servers.push(server);
      return server;
    };
  });
