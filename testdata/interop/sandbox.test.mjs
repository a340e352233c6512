import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { World, stdio } from "./world.mjs";

const packages = process.env.HOLM_PACKAGES;
const starts = {
  node: (w, flags) => w.addServer("files", stdio("filesystem", ["/"]), ...flags),
  async npx(w, flags) {
    const command = "npx --offline @modelcontextprotocol/server-filesystem /";
    await w.holm("add", "server", "files", "--command", command, "--cwd", packages, "--read", packages, ...flags);
    await w.awaitRunning("files");
  },
};

for (const [name, start] of Object.entries(starts)) {
  test(`server-filesystem, started with ${name} and allowed /, stays in its sandbox`, { skip: process.platform !== "linux" }, async (t) => {
    const w = await World.start(t);
    const secret = w.write(".ssh/id_ed25519", "private");
    const page = w.write("docs/page.txt", "page");
    const work = path.dirname(w.write("work/note.txt", "note"));
    fs.symlinkSync(secret, `${work}/link`);
    await start(w, ["--sandbox", "--read", path.dirname(page), "--write", work]);
    const key = await w.addAgent("coder");
    await w.holm("grant", "coder", "files");
    const agent = await w.connect(key);
    const call = async (name, args) => (await agent.callTool({ name, arguments: args })).content[0].text;

    assert.equal(await call("read_text_file", { path: page }), "page");
    await call("write_file", { path: `${work}/note.txt`, content: "changed" });
    assert.equal(fs.readFileSync(`${work}/note.txt`, "utf8"), "changed");

    assert.match(await call("read_text_file", { path: secret }), /EACCES/);
    assert.match(await call("read_text_file", { path: `${work}/link` }), /EACCES/);
    assert.match(await call("list_directory", { path: path.dirname(secret) }), /EACCES/);
    assert.match(await call("move_file", { source: secret, destination: `${work}/moved` }), /EACCES|EXDEV/);
    assert.match(await call("write_file", { path: page, content: "changed" }), /EACCES/);

    // The refusals are the sandbox's: without it, the server reads the key.
    await w.holm("modify", "server", "files", "--no-sandbox");
    await w.awaitRunning("files");
    assert.equal(await call("read_text_file", { path: secret }), "private");
  });
}
