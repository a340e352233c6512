import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { World, assertSameResult, assertSameTools, denied, stdio } from "./world.mjs";

test("an agent reads in its folder, is refused outside it, and both are on record", async (t) => {
  const w = await World.start(t);
  const note = w.write("files/project/note.txt", "inside");
  w.write("files/private.txt", "outside");
  const project = path.dirname(note);
  const server = stdio("filesystem", [path.dirname(project)]);
  await w.addServer("files", server);
  const key = await w.addAgent("coder");
  await w.holm("grant", "coder", "files", "--tool", "read_text_file", "--args", `path=${project}/**`);
  const agent = await w.connect(key);
  const read = (client, file) => client.callTool({ name: "read_text_file", arguments: { path: file } });

  assert.deepEqual((await agent.listTools()).tools.map((tool) => tool.name), ["read_text_file"]);
  assert.equal((await read(agent, note)).content[0].text, "inside");
  const climbing = `${project}/../private.txt`;
  await assert.rejects(read(agent, climbing), denied);

  assert.deepEqual((await w.records()).map((r) => [r.agent, r.server, r.tool, r.args.path, r.decision, r.result]), [
    ["coder", "files", "read_text_file", note, "allowed", "ok"],
    ["coder", "files", "read_text_file", climbing, "denied", null],
  ]);
  assert.match(await w.holm("log"), /allowed +coder +files\/read_text_file .*\n.* denied +coder +files\/read_text_file /);

  const link = path.join(project, "link.txt");
  fs.symlinkSync("../private.txt", link);
  await assert.rejects(read(agent, link), denied);

  // The server would have served both, so the refusals are holm's.
  const direct = await w.direct(server);
  assert.equal((await read(direct, climbing)).content[0].text, "outside");
  assert.equal((await read(direct, link)).content[0].text, "outside");
});

test("server-filesystem answers the same through holm", async (t) => {
  const w = await World.start(t);
  const text = 'naïve "text" <&> \u2028 😀\r\n'.repeat(20_000);
  const note = w.write("files/nöte.txt", text);
  const image = w.write("files/dot.png", Buffer.from([0x89, 0x50, 0x4e, 0x47, 0, 0xff]));
  const root = path.dirname(note);
  const server = stdio("filesystem", [root]);
  await w.addServer("files", server);
  const key = await w.addAgent("coder");
  await w.holm("grant", "coder", "files");
  const [agent, direct] = [await w.connect(key), await w.direct(server)];
  const same = (name, args) => assertSameResult(agent, direct, name, args);

  await assertSameTools(agent, direct);
  assert.equal((await same("read_text_file", { path: note })).content[0].text, text);
  assert.equal((await same("read_media_file", { path: image })).content[0].type, "image");
  assert.match((await same("directory_tree", { path: root })).content[0].text, /dot\.png/);
  assert.equal((await same("read_text_file", { path: `${root}/missing` })).isError, true);

  await agent.callTool({ name: "write_file", arguments: { path: `${root}/copy.txt`, content: text } });
  assert.equal(fs.readFileSync(`${root}/copy.txt`, "utf8"), text);
});
