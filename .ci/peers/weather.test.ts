import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

import { test } from "./mock_server.js";

test.concurrent.for(["Paris", "Oslo", "Lima", "Pune"])(
  "the weather in %s",
  async (city, { control, mockServer, expect }) => {
    const server = await mockServer({ tool: "get_weather", reply: `Sunny in ${city}`, expect: 1 });

    const client = new Client({ name: "agent", version: "1" }); // or the client that you are testing
    await client.connect(new StreamableHTTPClientTransport(new URL(server.url)));
    const result = await client.callTool({ name: "get_weather", arguments: { city } });
    await client.close();

    expect(result.content).toEqual([{ type: "text", text: `Sunny in ${city}` }]);
    const calls = await control("GET", `/${server.id}/calls?name=get_weather`);
    expect(calls).toMatchObject([{ arguments: { city } }]);
  },
);
