// Sends every POST form itself, so that a refusal stands beside what was typed.
// data-confirm="…" asks first. data-stay clears the form and stays on the page.
import { ask } from "./server.js";

let hiding;

export function notify(text) {
  const toast = document.getElementById("notice");
  toast.textContent = text;
  clearTimeout(hiding);
  hiding = setTimeout(() => (toast.textContent = ""), 6000);
}

function showError(form, text) {
  const error = Object.assign(document.createElement("p"), { className: "callout bad form-error", role: "alert" });
  text.split("`").forEach((piece, at) => {
    error.append(at % 2 ? Object.assign(document.createElement("code"), { textContent: piece }) : piece);
  });
  form.append(error);
  error.scrollIntoView({ block: "nearest" });
}

const contentOf = (form) => new URLSearchParams(new FormData(form)).toString();

function finish(form, sent, { location: address, notice }) {
  if ("stay" in form.dataset) {
    // What was typed while the form was on its way is not thrown away.
    if (contentOf(form) === sent) form.reset();
    form.classList.add("sent");
    const once = form.querySelector("[name=once]");
    if (once) once.value = crypto.getRandomValues(new BigUint64Array(1))[0].toString(16);
    if (notice) notify(notice);
    return;
  }
  sessionStorage.setItem("notice", notice);
  const next = new URL(address, location.href);
  const isHere = next.pathname + next.search === location.pathname + location.search;
  if (isHere) location.reload();
  else location.assign(next);
}

document.addEventListener("submit", async (event) => {
  const { target: form, submitter } = event;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  event.preventDefault();
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (form.ariaBusy === "true" || (question && !confirm(question))) return;
  form.querySelector(".form-error")?.remove();
  form.ariaBusy = "true";
  try {
    const sent = contentOf(form);
    const address = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? location.href;
    const response = await ask(address, { method: "POST", body: new URLSearchParams(new FormData(form, submitter)) });
    if (response.ok) finish(form, sent, await response.json());
    else showError(form, await response.text());
  } catch {
    showError(form, "offshift is not answering. What you typed is still here; try again.");
  } finally {
    form.ariaBusy = null;
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("textarea")) {
    event.target.form?.requestSubmit();
  }
});

document.addEventListener("change", (event) => {
  if (event.target.matches("form[data-on-change] select")) event.target.form.requestSubmit();
});

notify(sessionStorage.getItem("notice") ?? "");
sessionStorage.removeItem("notice");
