// A file input with data-into fills that field of its form. A button with data-video plays it in its figure.
document.addEventListener("change", async ({ target }) => {
  if (!target.matches("input[data-into]")) return;
  target.form.elements[target.dataset.into].value = (await target.files[0]?.text()) ?? "";
});

document.addEventListener("click", ({ target: button }) => {
  if (!button.matches("button[data-video]")) return;
  const figure = button.closest("figure");
  const picture = figure.querySelector(".picture");
  const options = { controls: true, autoplay: true, muted: true, playsInline: true, ariaLabel: "The recording" };
  const video = Object.assign(document.createElement("video"), options, { src: button.dataset.video });
  if (picture) [video.poster, picture.hidden] = [picture.href, true];
  video.addEventListener("error", () => {
    video.remove();
    if (picture) picture.hidden = false;
    Object.assign(button, { hidden: false, textContent: "No video; try again" });
  });
  figure.prepend(video);
  button.hidden = true;
  video.focus();
});

// On a phone, the tabs scroll sideways.
const tab = document.querySelector(".tabs [aria-current]");
if (tab) tab.parentElement.scrollLeft = tab.offsetLeft - innerWidth / 3;

// Where the state stands beside the timeline, the chosen event stays in view.
if (matchMedia("(min-width: 861px)").matches) document.querySelector(".milestones [aria-current]")?.scrollIntoView({ block: "nearest" });
