// An element with an id and data-refresh="SECONDS" is kept up to date from its own page, while it has that attribute.
import { ask, parse } from "./server.js";

async function keepFresh(element) {
  let shown = null;
  while (element.dataset.refresh) {
    await new Promise((resolve) => setTimeout(resolve, element.dataset.refresh * 1000));
    if (document.hidden) continue;
    const response = await ask(location.href).catch(() => null);
    if (response?.status === 401) return location.reload();
    const fresh = response?.ok && parse(await response.text().catch(() => "")).getElementById(element.id);
    if (!fresh || fresh.outerHTML === shown || element.contains(document.activeElement)) continue;
    shown = fresh.outerHTML;
    element.dataset.refresh = fresh.dataset.refresh ?? "";
    element.replaceChildren(...fresh.childNodes);
  }
}

document.querySelectorAll("[data-refresh]").forEach(keepFresh);
