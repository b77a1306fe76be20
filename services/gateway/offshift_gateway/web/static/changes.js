// Keeps "All files" and the button in step with the files that are chosen.
const every = document.getElementById("every-file");
const files = [...document.querySelectorAll("input[name=file]")];

function update(event) {
  if (event?.target === every) files.forEach((file) => (file.checked = every.checked));
  const count = files.filter((file) => file.checked).length;
  every.checked = count === files.length;
  every.indeterminate = count > 0 && count < files.length;
  Object.assign(document.getElementById("publish"), {
    textContent: `Publish ${count.toLocaleString("en")} ${count === 1 ? "file" : "files"}`,
    disabled: count === 0,
  });
}

if (every) {
  every.form.addEventListener("change", update);
  addEventListener("pageshow", () => update());
}
