// The official TypeScript SDK as a scripted client. client.py keeps the same contract.
//
//   client.ts --transport http|sse|stdio --era handshake|stateless|auto
//             [--bearer TOKEN] [--oauth] -- URL-or-COMMAND ARGS...
//
// Standard input:  [{"method": "...", "params": {...}}, ...]
// Standard output: {"revision": "...", "steps": [OUTCOME, ...]}, where an outcome is
//                  {"result": {...}, "progress": [1, 2]} or {"error": {"code": n, "message": "..."}}
// Code 0 marks an error that the SDK raised without a JSON-RPC code.
// A failure to connect exits non-zero with the cause on standard error.

import { randomUUID } from "node:crypto";
import { text } from "node:stream/consumers";
import { parseArgs } from "node:util";

import * as mcp from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

interface Step {
  method: string;
  params?: Record<string, unknown>;
}

type Outcome =
  | { result: unknown; progress: number[] }
  | { error: { code: number; message: string } };

const NEGOTIATION: Record<string, mcp.VersionNegotiationMode> = {
  handshake: "legacy",
  stateless: { pin: "2026-07-28" },
  auto: "auto",
};

// Nothing listens here: the redirect is read, never followed.
const REDIRECT_URI = "http://127.0.0.1:8976/callback";

/** Keeps OAuth state in memory, and stands in for a user who approves at once. */
class HeadlessUser implements mcp.OAuthClientProvider {
  readonly redirectUrl = REDIRECT_URI;
  readonly clientMetadata = {
    client_name: "typescript-peer",
    redirect_uris: [REDIRECT_URI],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: "none",
  };

  readonly #state = randomUUID();
  #verifier = "";
  #client?: mcp.StoredOAuthClientInformation;
  #tokens?: mcp.StoredOAuthTokens;
  #discovery?: mcp.OAuthDiscoveryState;
  #callback?: URLSearchParams;

  state(): string {
    return this.#state;
  }
  codeVerifier(): string {
    return this.#verifier;
  }
  saveCodeVerifier(verifier: string): void {
    this.#verifier = verifier;
  }
  clientInformation(): mcp.StoredOAuthClientInformation | undefined {
    return this.#client;
  }
  saveClientInformation(client: mcp.StoredOAuthClientInformation): void {
    this.#client = client;
  }
  tokens(): mcp.StoredOAuthTokens | undefined {
    return this.#tokens;
  }
  saveTokens(tokens: mcp.StoredOAuthTokens): void {
    this.#tokens = tokens;
  }
  discoveryState(): mcp.OAuthDiscoveryState | undefined {
    return this.#discovery;
  }
  saveDiscoveryState(discovery: mcp.OAuthDiscoveryState): void {
    this.#discovery = discovery;
  }
  invalidateCredentials(scope: string): void {
    if (scope === "all" || scope === "client") this.#client = undefined;
    if (scope === "all" || scope === "tokens") this.#tokens = undefined;
    if (scope === "all" || scope === "discovery") this.#discovery = undefined;
  }

  async redirectToAuthorization(url: URL): Promise<void> {
    const response = await fetch(url, { redirect: "manual" });
    const body = await response.text();
    const location = response.headers.get("location");
    if (location === null) {
      throw new Error(`authorization gave ${String(response.status)} and no redirect: ${body}`);
    }
    const callback = new URL(location, url).searchParams;
    // The SDK checks `iss` but leaves `state` to its caller.
    if (callback.get("state") !== this.#state) throw new Error("authorization changed the state");
    this.#callback = callback;
  }

  /** The parameters of a redirect whose code has not been exchanged yet. */
  takeCallback(): URLSearchParams | undefined {
    const callback = this.#callback;
    this.#callback = undefined;
    return callback;
  }
}

const { values: options, positionals: target } = parseArgs({
  allowPositionals: true,
  options: {
    transport: { type: "string" },
    era: { type: "string" },
    bearer: { type: "string" },
    oauth: { type: "boolean" },
  },
});
const user = options.oauth ? new HeadlessUser() : undefined;

function newTransport(): mcp.Transport {
  const [first, ...args] = target;
  if (first === undefined) throw new Error("a URL or a command must follow --");
  const { bearer } = options;
  const authProvider = bearer === undefined ? user : { token: () => Promise.resolve(bearer) };
  switch (options.transport) {
    case "http":
      return new mcp.StreamableHTTPClientTransport(new URL(first), { authProvider });
    case "sse":
      return new mcp.SSEClientTransport(new URL(first), { authProvider });
    case "stdio":
      // By default the SDK hands down only a few variables, and tests configure servers by others.
      return new StdioClientTransport({
        command: first,
        args,
        env: process.env as Record<string, string>,
      });
    default:
      throw new Error("--transport must be http, sse or stdio");
  }
}

function newClient(): mcp.Client {
  const mode = NEGOTIATION[options.era ?? ""];
  if (mode === undefined) throw new Error("--era must be handshake, stateless or auto");
  const client = new mcp.Client(
    { name: "typescript-peer", version: "1.0.0" },
    {
      capabilities: { elicitation: { form: {} }, sampling: {}, roots: {} },
      versionNegotiation: { mode },
    },
  );
  client.setRequestHandler("elicitation/create", () => ({
    action: "accept",
    content: { name: "Ada" },
  }));
  client.setRequestHandler("sampling/createMessage", () => ({
    role: "assistant",
    content: { type: "text", text: "sampled" },
    model: "peer",
  }));
  client.setRequestHandler("roots/list", () => ({ roots: [{ uri: "file:///peer" }] }));
  return client;
}

let transport: mcp.Transport | undefined;

/** The SDK fails the request that sends the user to authorize, so finish that and try once more. */
async function authorized<T>(attempt: () => Promise<T>): Promise<T> {
  try {
    return await attempt();
  } catch (error) {
    const callback = user?.takeCallback();
    if (callback === undefined) throw error;
    await (transport as mcp.StreamableHTTPClientTransport).finishAuth(callback);
    return attempt();
  }
}

async function connect(): Promise<mcp.Client> {
  const client = newClient();
  // A transport starts only once, so each attempt needs its own.
  transport = newTransport();
  try {
    await client.connect(transport);
  } catch (error) {
    await transport.close();
    throw error;
  }
  return client;
}

function send(client: mcp.Client, step: Step, progress: number[]): Promise<unknown> {
  // The server is the judge of the parameters, so they pass through unchecked.
  const params = step.params as never;
  switch (step.method) {
    case "tools/list":
      return client.listTools(params);
    case "tools/call":
      return client.callTool(params, { onprogress: (update) => progress.push(update.progress) });
    case "resources/list":
      return client.listResources(params);
    case "resources/templates/list":
      return client.listResourceTemplates(params);
    case "resources/read":
      return client.readResource(params);
    case "prompts/list":
      return client.listPrompts(params);
    case "prompts/get":
      return client.getPrompt(params);
    case "completion/complete":
      return client.complete(params);
    case "ping":
      return client.ping();
    default:
      throw new Error(`no such step: ${step.method}`);
  }
}

async function run(client: mcp.Client, step: Step): Promise<Outcome> {
  const progress: number[] = [];
  try {
    return { result: await authorized(() => send(client, step, progress)), progress };
  } catch (error) {
    const code = error instanceof mcp.ProtocolError ? error.code : 0;
    return { error: { code, message: error instanceof Error ? error.message : String(error) } };
  }
}

const script = JSON.parse(await text(process.stdin)) as Step[];
const client = await authorized(connect);
const revision = client.getNegotiatedProtocolVersion();
const steps: Outcome[] = [];
for (const step of script) steps.push(await run(client, step));
console.log(JSON.stringify({ revision, steps }));

// Closing alone would leave the session open on the server.
if (transport instanceof mcp.StreamableHTTPClientTransport) {
  await transport.terminateSession().catch((error: unknown) => {
    console.error("could not end the session:", error);
  });
}
await client.close();
