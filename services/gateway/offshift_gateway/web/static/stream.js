// Follows server-sent events for ever. Unlike EventSource, it sees a refusal, and a connection that has gone silent.
import { ask } from "./server.js";

// Three of the server's keep-alives.
const SILENCE_MS = 30_000;
const LONGEST_PAUSE_MS = 5000;

const once = (target, name) => new Promise((resolve) => target.addEventListener(name, resolve, { once: true }));

export async function follow(address, after, { onFrame, onConnected }) {
  let connection;
  // A browser has few connections to one server, so a hidden tab gives its own back.
  document.addEventListener("visibilitychange", () => document.hidden && connection?.abort());
  addEventListener("offline", () => connection?.abort());
  for (let pause = 100; ; pause = Math.min(2 * pause, LONGEST_PAUSE_MS)) {
    while (document.hidden) await once(document, "visibilitychange");
    const own = (connection = new AbortController());
    let silence;
    const heard = () => {
      clearTimeout(silence);
      silence = setTimeout(() => own.abort(), SILENCE_MS);
    };
    try {
      heard();
      const response = await ask(`${address}?after=${after}`, { signal: own.signal });
      if ([401, 403, 404].includes(response.status)) return location.reload();
      const reader = response.ok ? response.body.pipeThrough(new TextDecoderStream()).getReader() : null;
      for (let unread = "", read; reader && !(read = await reader.read()).done; ) {
        heard();
        const frames = (unread + read.value).split("\n\n");
        unread = frames.pop();
        for (const [, id, data] of frames.map((frame) => /^id: (\d+)\ndata: (.*)$/s.exec(frame)).filter(Boolean)) {
          onFrame(JSON.parse(data));
          onConnected(true);
          [after, pause] = [id, 100];
        }
      }
    } catch (error) {
      if (!["AbortError", "TypeError"].includes(error.name)) reportError(error);
    }
    clearTimeout(silence);
    own.abort();
    onConnected(document.hidden);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
