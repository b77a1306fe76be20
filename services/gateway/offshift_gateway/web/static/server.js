// The server answers a script's error as one sentence, and never with a redirect to the sign-in page.
export function ask(address, options = {}) {
  return fetch(address, { ...options, headers: { "Offshift-Script": "1", ...options.headers } });
}

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}
