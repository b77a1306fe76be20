// A link's code is in its fragment, and only a press of the button spends it, so no link preview can.
function takeCode() {
  if (location.hash.length < 2 || location.hash === "#main") return;
  const form = document.getElementById("by-link");
  form.elements.code.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  form.hidden = false;
  document.getElementById("other-ways").hidden = true;
  form.querySelector("button").focus();
}

takeCode();
addEventListener("hashchange", takeCode);
