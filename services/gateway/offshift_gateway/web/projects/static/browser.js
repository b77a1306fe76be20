// The live view of a sandbox's browser, and taking it over.
import { notify } from "../forms.js";
import { ask } from "../server.js";
import { listen } from "./gestures.js";

const MOST_GESTURES = 200;
const byId = (id) => document.getElementById(id);
const { calls, me, running } = byId("live").dataset;
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
const waiting = [];
let driver, isSending, handovers = 0;

async function call(method, path, body) {
  const options = { method, body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await ask(calls + path, options).catch(() => null);
  const trouble = response?.ok ? "" : ((await response?.text()) ?? "offshift is not answering.");
  // A refusal stays to be read while the mouse only moves.
  const isMoving = body?.gestures.every(({ kind }) => kind === "move");
  if (trouble || !isMoving) Object.assign(byId("trouble"), { textContent: trouble, hidden: !trouble });
  return !trouble;
}

function showDriver(name) {
  if (name === driver) return;
  driver = name;
  const isMine = name === me;
  byId("driver").textContent = isMine ? "You have control" : name ? `${name} has control` : "Live";
  byId("driver").className = `badge ${name ? "warn" : "good"}`;
  byId("address").readOnly = !isMine;
  byId("screen").setAttribute("role", isMine ? "application" : "group");
  byId("screen").tabIndex = isMine ? 0 : -1;
  if (name && !isMine) cover(`Nobody else sees the page while ${name} has control.`);
  if (!byId("take")) return;
  [byId("take").hidden, byId("give").hidden, byId("driving").hidden] = [Boolean(name), !name, !isMine];
}

function cover(words) {
  byId("picture").hidden = Boolean(words);
  Object.assign(byId("cover"), { textContent: words, hidden: !words });
}

async function watch() {
  for (let number = 0; ; ) {
    const seen = handovers;
    // A driver who stops watching loses control, and may be fetching a code from another tab.
    const isWanted = !document.hidden || driver === me;
    const response = isWanted && (await ask(`${calls}/frame?after=${number}`).catch(() => null));
    if (response?.status >= 400 && response.status < 500) return follow(true);
    const frame = response?.ok && (await response.json().catch(() => null));
    if (!frame) {
      await pause(1);
      continue;
    }
    if (seen !== handovers) continue;
    showDriver(frame.driver);
    number = frame.driver && frame.driver !== me ? 0 : frame.number;
    if (driver !== me || document.activeElement !== byId("address")) byId("address").value = frame.url;
    if (frame.data) {
      byId("picture").src = `data:image/jpeg;base64,${frame.data}`;
      cover("");
    }
  }
}

// Shows the page anew once the browser has started or stopped.
async function follow(wasRunning) {
  do {
    await pause(wasRunning ? 1 : 3);
    const response = !document.hidden && (await ask(calls).catch(() => null));
    if (response?.status >= 400 && response.status < 500) return location.reload();
    if (response?.ok && (await response.json()).running !== wasRunning) return location.reload();
  } while (!wasRunning);
  return watch();
}

// One request at a time keeps the gestures in order.
async function send(gesture) {
  if (gesture.kind === "move" && waiting.at(-1)?.kind === "move") waiting.pop();
  waiting.push(gesture);
  isSending ??= (async () => {
    while (waiting.length) await call("POST", "/gestures", { gestures: waiting.splice(0, MOST_GESTURES) });
    isSending = null;
  })();
}

async function handOver(method, name, focused) {
  await isSending;
  if (!(await call(method, "/driver"))) return;
  handovers += 1;
  showDriver(name);
  byId(focused).focus();
}

function onSubmit(id, act) {
  byId(id)?.addEventListener("submit", (event) => {
    event.preventDefault();
    if (driver === me) act(event.target);
  });
}

if (running === undefined) follow(false);
else {
  watch();
  listen(byId("screen"), byId("picture"), () => driver === me, send, () => byId("give").focus());
  byId("take")?.addEventListener("click", () => handOver("PUT", me, "screen"));
  byId("give")?.addEventListener("click", () => handOver("DELETE", null, "take"));
  byId("keep")?.addEventListener("click", async () => {
    await isSending;
    if (await call("POST", "/saved-sign-in")) notify("The project's browsers now begin with this sign-in.");
  });
  onSubmit("go", () => {
    send({ kind: "navigate", value: byId("address").value });
    byId("screen").focus();
  });
  onSubmit("typing", (form) => {
    send({ kind: "text", value: form.elements.text.value });
    form.reset();
  });
}
