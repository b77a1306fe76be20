// Puts what the server renders in its place. An entry is named by its position, so one that comes again replaces itself.
import { notify } from "./forms.js";
import { ask, parse } from "./server.js";
import { follow } from "./stream.js";

const byId = (id) => document.getElementById(id);
const [scroller, entries, earlier, toEnd] = ["scroller", "entries", "earlier", "to-end"].map(byId);
const { session, after } = entries.dataset;
const at = (entry) => Number(entry.dataset.at);
const placed = new Map();
const calls = new Map();

function remember(root) {
  for (const entry of root.querySelectorAll(".entry")) {
    placed.set(at(entry), entry);
    const { call } = entry.dataset;
    if (call) calls.set(call, [...(calls.get(call) ?? []), entry].sort((a, b) => at(a) - at(b)));
  }
}

// An agent may use a call's name again, so an entry belongs to the last call of that name before it.
function moveUnderCall(entry) {
  const call = calls.get(entry.dataset.under)?.findLast((each) => at(each) < at(entry));
  if (!call) return;
  const inside = call.querySelector(".inside");
  inside.insertBefore(entry, [...inside.children].find((each) => at(each) > at(entry)) ?? null);
}

const nestLoose = () => entries.querySelectorAll(":scope > [data-under]").forEach(moveUnderCall);

// A page that is left open must not grow for ever. What it drops is an earlier part again.
function dropOldest() {
  const most = Number(entries.dataset.most);
  if (placed.size <= most || earlier.ariaBusy) return;
  const kept = [...placed.values()].sort((a, b) => at(a) - at(b)).slice(-Math.ceil(most / 2));
  placed.clear();
  calls.clear();
  entries.replaceChildren(...kept);
  remember(entries);
  nestLoose();
  earlier.dataset.before = at(kept[0]);
  earlier.hidden = false;
}

function addLatest(html) {
  const fresh = parse(html);
  const before = new Map([...fresh.children].map((entry) => [entry, placed.get(at(entry))]));
  remember(fresh);
  for (const [entry, old] of before) {
    if (old?.querySelector("details[open]")) entry.querySelector("details").open = true;
    if (old) old.replaceWith(entry);
    else moveUnderCall(entries.appendChild(entry));
  }
}

// What has not changed stays, with its focus and with what was typed into it.
function update(old, fresh) {
  const key = (element) => element.dataset.keep ?? element.outerHTML;
  const wanted = [...fresh.children].map((child) => [...old.children].find((each) => key(each) === key(child)) ?? child);
  [...old.children].filter((child) => !wanted.includes(child)).forEach((child) => child.remove());
  wanted.forEach((child, index) => old.children[index] === child || old.insertBefore(child, old.children[index] ?? null));
}

let isFollowing = true;
const scrollToEnd = () => (scroller.scrollTop = scroller.scrollHeight);
const isAtEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;

function onFrame(frame) {
  if (frame.is_void) return location.reload();
  const wasAtEnd = isAtEnd();
  addLatest(frame.entries ?? "");
  for (const panel of [...parse(frame.panels).children]) update(byId(panel.id), panel);
  if (wasAtEnd) {
    dropOldest();
    scrollToEnd();
  }
  toEnd.hidden = isAtEnd();
}

async function showEarlier() {
  if (earlier.ariaBusy) return;
  earlier.ariaBusy = "true";
  try {
    const response = await ask(`${session}/earlier?before=${earlier.dataset.before}`);
    const { entries: html, first } = await response.json();
    const fromEnd = scroller.scrollHeight - scroller.scrollTop;
    const fresh = parse(html);
    remember(fresh);
    entries.prepend(fresh);
    nestLoose();
    earlier.dataset.before = first;
    earlier.hidden = first === 1;
    scroller.scrollTop = scroller.scrollHeight - fromEnd;
    // Observing anew asks again whether the button is in sight: folded work can take little room.
    sight.unobserve(earlier);
    if (++loadedUnasked < MOST_UNASKED) sight.observe(earlier);
  } catch {
    notify("The earlier part could not be loaded. Try again.");
  } finally {
    earlier.ariaBusy = null;
  }
}

const MOST_UNASKED = 10;
let loadedUnasked = 0;
const sight = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && showEarlier());

remember(entries);
nestLoose();
scrollToEnd();
sight.observe(earlier);
earlier.addEventListener("click", () => {
  loadedUnasked = 0;
  showEarlier();
});
toEnd.addEventListener("click", scrollToEnd);
scroller.addEventListener("scroll", () => (toEnd.hidden = isFollowing = isAtEnd()));
new ResizeObserver(() => isFollowing && scrollToEnd()).observe(scroller);
document.querySelector(".composer")?.addEventListener("submit", scrollToEnd);
follow(`${session}/live`, after, { onFrame, onConnected: (isUp) => (byId("connection").hidden = isUp) });
