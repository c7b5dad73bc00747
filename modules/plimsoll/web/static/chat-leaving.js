// Saying that a chat's text goes to a server.

import { el } from "./dom.js";

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$/i;

export function leavingFor(host) {
  const words = LOOPBACK.test(host)
    ? `The chat goes to the server at ${host}. If that is a tunnel or a proxy, its text leaves this computer.`
    : `The chat's text leaves this computer, for ${host}.`;
  return el("p.leaves", {}, words);
}
