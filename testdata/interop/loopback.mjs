// Loaded ahead of a server that would listen on every interface and a fixed
// port. It makes that a free port on loopback, and sends the port to the parent.
import { Server } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => process.send(this.address().port));
};
process.on("disconnect", () => process.exit());
