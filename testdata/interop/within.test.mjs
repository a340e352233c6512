import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { World, denied, stdio } from "./world.mjs";

// Each tool's calls on a folder that holds note.txt. A move has one end in home, the granted folder.
function calls(dir, home) {
  const note = `${dir}/note.txt`;
  const on = (target, names) => names.map((name) => [name, { path: target }]);
  return [
    ...on(note, ["read_file", "read_text_file", "read_media_file", "get_file_info"]),
    ...on(dir, ["list_directory", "list_directory_with_sizes", "directory_tree"]),
    ["search_files", { path: dir, pattern: "*" }],
    ["read_multiple_files", { paths: [`${home}/note.txt`, note], path: home }],
    ["edit_file", { path: note, edits: [{ oldText: "text", newText: "new text" }] }],
    ["write_file", { path: `${dir}/new.txt`, content: "new" }],
    ["create_directory", { path: `${dir}/made` }],
    ["move_file", { source: `${dir}/new.txt`, destination: `${home}/moved.txt`, path: home }],
    ["move_file", { source: `${home}/moved.txt`, destination: `${dir}/back.txt`, path: home }],
  ].map(([name, args]) => ({ name, arguments: args }));
}

test("with --within, no tool of server-filesystem gets outside the folder", async (t) => {
  const w = await World.start(t);
  const inside = path.dirname(w.write("files/site [1]/note.txt", "inside text"));
  const outside = path.dirname(w.write("files/site [1]-private/note.txt", "secret text"));
  fs.symlinkSync(outside, `${inside}/link`);
  const server = stdio("filesystem", [path.dirname(inside)]);
  await w.addServer("files", server);
  const [key, readerKey] = [await w.addAgent("coder"), await w.addAgent("reader")];
  await w.holm("grant", "coder", "files", "--within", inside);
  await w.holm("grant", "reader", "files", "--within", inside, "--read-only");
  const [agent, reader, direct] = [await w.connect(key), await w.connect(readerKey), await w.direct(server)];
  const names = async (client) => (await client.listTools()).tools.map((tool) => tool.name).sort();

  const tried = [...new Set(calls(inside, inside).map((call) => call.name))].sort();
  assert.deepEqual(await names(direct), [...tried, "list_allowed_directories"].sort());
  assert.deepEqual(await names(agent), tried);
  assert.deepEqual(await names(reader), tried.filter((name) => !/^(write|edit|move|create)_/.test(name)));
  await assert.rejects(agent.callTool({ name: "list_allowed_directories", arguments: { path: inside } }), denied);

  const base = path.basename(outside);
  for (const dir of [outside, `${inside}/../${base}`, `${inside}/link`, base, `~/files/${base}`]) {
    for (const call of calls(dir, inside)) await assert.rejects(agent.callTool(call), denied, JSON.stringify(call));
  }
  for (const name of tried) await assert.rejects(agent.callTool({ name, arguments: {} }), denied, name);
  assert.deepEqual(fs.readdirSync(outside), ["note.txt"]);

  for (const call of calls(inside, inside)) assert(!(await agent.callTool(call)).isError, call.name);
  for (const [name, pattern] of [["directory_tree"], ["search_files", "**"], ["search_files", "../**"], ["search_files", "link/**"]]) {
    const found = await agent.callTool({ name, arguments: { path: inside, pattern } });
    assert(!found.isError);
    assert(JSON.stringify(found.content).split("note.txt").length <= (pattern && pattern !== "**" ? 1 : 2), "a walk left the folder");
  }

  // The server would have served them, so the refusals are holm's.
  fs.rmSync(`${inside}/back.txt`);
  for (const call of calls(outside, inside)) assert(!(await direct.callTool(call)).isError, call.name);
});
