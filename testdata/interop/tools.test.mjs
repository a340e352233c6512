import assert from "node:assert/strict";
import path from "node:path";
import { test } from "node:test";
import { World, assertSameResult, assertSameTools, denied, stdio } from "./world.mjs";

// assertEverything makes the calls to server-everything whose results hold no clock or session.
async function assertEverything(agent, direct) {
  const same = (name, args) => assertSameResult(agent, direct, name, args);
  assert.match((await same("echo", { message: "two\nlines 😀" })).content[0].text, /two\nlines 😀/);
  assert.match((await same("get-sum", { a: 0.5, b: 1e15 })).content[0].text, /1000000000000000\.5/);
  assert((await same("get-tiny-image")).content.some((part) => part.type === "image"));
  assert((await same("get-resource-links", { count: 2 })).content.some((part) => part.type === "resource_link"));
  assert((await same("get-annotated-message", { messageType: "error", includeImage: true })).content[0].annotations);
  assert((await same("get-structured-content", { location: "Chicago" })).structuredContent);
  assert.equal((await same("get-sum", { a: "one" })).isError, true);
}

test("server-everything and server-memory answer the same behind one agent", async (t) => {
  const w = await World.start(t);
  const memoryIn = (file) => stdio("memory", [], { MEMORY_FILE_PATH: path.join(w.home, file) });
  await w.addServer("everything", stdio("everything"));
  await w.addServer("memory", memoryIn("relayed.jsonl"));
  const key = await w.addAgent("both");
  await w.holm("grant", "both", "everything");
  await w.holm("grant", "both", "memory");
  const agent = await w.connect(key);
  const [everything, memory] = [await w.direct(stdio("everything")), await w.direct(memoryIn("direct.jsonl"))];

  await assertEverything(agent, everything);
  const entities = [{ name: "holm", entityType: "program", observations: ["relays calls"] }];
  await assertSameResult(agent, memory, "create_entities", { entities });
  assert.deepEqual((await assertSameResult(agent, memory, "read_graph")).structuredContent.entities, entities);
  await assertSameTools(agent, everything, memory);

  await w.holm("revoke", "both", "memory");
  await assert.rejects(agent.callTool({ name: "read_graph", arguments: {} }), denied);
  await assertSameTools(agent, everything);
  assert.deepEqual((await w.records()).slice(-4).map((r) => [r.server, r.tool, r.decision]), [
    ["everything", "get-sum", "allowed"],
    ["memory", "create_entities", "allowed"],
    ["memory", "read_graph", "allowed"],
    ["memory", "read_graph", "denied"],
  ]);
});

test("server-everything answers the same over Streamable HTTP", async (t) => {
  const w = await World.start(t);
  const server = await w.everythingOverHTTP();
  await w.addServer("everything", server);
  const key = await w.addAgent("remote");
  await w.holm("grant", "remote", "everything");
  const [agent, direct] = [await w.connect(key), await w.direct(server)];

  await assertEverything(agent, direct);
  await assertSameTools(agent, direct);
});
