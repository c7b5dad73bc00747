// The page's one socket. It reconnects by itself; every feed then starts again from the beginning.

const RETRY_MS = 500;
const PATIENCE_MS = 5000;
const LARGEST_FRAME_BYTES = 16_000_000; // the server hangs up on a larger one
const TOO_LONG = "This text is over 16 MB, which is more than Plimsoll can take. Use a part of it.";
const UNREACHABLE = "Plimsoll is not answering. Check that it is running in its terminal, then try again.";

const listeners = new Map();
const latest = new Map();
const calls = new Map();
let socket;
let nextId = 1;

/** The full address of one of the server's routes, under whatever subpath the page has. */
export function address(route) {
  return new URL(`..${route}`, import.meta.url).href;
}

/** Calls `listener` with the latest value, if there is one, and with each later one. */
export function watch(topic, listener) {
  listeners.set(topic, [...(listeners.get(topic) ?? []), listener]);
  if (latest.has(topic)) listener(latest.get(topic));
}

export function current(topic) {
  return latest.get(topic);
}

/** The parts of the page tell each other things in the same way as the server tells them. */
export function publish(topic, value) {
  latest.set(topic, value);
  for (const listener of listeners.get(topic) ?? []) listener(value);
}

/** Runs one of live/actions.py. A failure's message is written for the user. */
export function call(action, values = {}) {
  return new Promise((resolve, reject) => {
    const id = nextId++;
    const entry = { frame: JSON.stringify({ id, action, arguments: values }), sent: false, resolve, reject };
    if (new Blob([entry.frame]).size > LARGEST_FRAME_BYTES) return reject(new Error(TOO_LONG));
    calls.set(id, entry);
    if (socket.readyState === WebSocket.OPEN) transmit(entry);
    else setTimeout(() => entry.sent || settle({ answers: id, error: UNREACHABLE }), PATIENCE_MS);
  });
}

/** For a control with no place of its own to show a failure. */
export function act(action, values) {
  return call(action, values).catch((error) => publish("problem", error.message));
}

function transmit(entry) {
  entry.sent = true;
  socket.send(entry.frame);
}

function settle({ answers, result, error, needsModel }) {
  const entry = calls.get(answers);
  calls.delete(answers);
  if (error) entry?.reject(Object.assign(new Error(error), { needsModel }));
  else entry?.resolve(result);
}

/** A feed may send what was `added` to its `text`, and be watched only when a tab is opened. */
function withWholeText(feed, data) {
  return data.added === undefined ? data : { ...data, text: current(feed).text + data.added };
}

function connect() {
  socket = new WebSocket(address("/live").replace(/^http/, "ws"));
  socket.onopen = () => {
    calls.forEach(transmit);
    publish("connected", true);
  };
  socket.onmessage = (event) => {
    const message = JSON.parse(event.data);
    if (message.feed) publish(message.feed, withWholeText(message.feed, message.data));
    else settle(message);
  };
  socket.onclose = () => {
    for (const [id, entry] of calls) if (entry.sent) settle({ answers: id, error: UNREACHABLE });
    if (current("connected") !== false) publish("connected", false);
    setTimeout(connect, RETRY_MS);
  };
}

connect();
