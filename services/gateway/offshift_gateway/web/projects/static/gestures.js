// Turns the mouse, a finger and the keys on the live view into gestures in the picture's own pixels.
const NAMED_KEYS = /^(Enter|Tab|Backspace|Delete|Escape|Home|End|Page(Up|Down)|Arrow(Up|Down|Left|Right))$/;
const TAP_PIXELS = 20;

function keyGesture(event) {
  const { key } = event;
  const isAltGraph = event.getModifierState("AltGraph");
  const control = (event.ctrlKey || event.metaKey) && !isAltGraph ? "Control+" : "";
  if (NAMED_KEYS.test(key)) return { kind: "key", value: control + (event.shiftKey ? "Shift+" : "") + key };
  // Pasting brings this machine's clipboard, through its own event.
  if ([...key].length !== 1 || (control && key.toLowerCase() === "v")) return null;
  return /[ -~]/.test(key) ? { kind: "key", value: control + key } : { kind: "text", value: key };
}

export function listen(screen, picture, isDriving, send, leave) {
  const on = (type, act) => screen.addEventListener(type, (event) => isDriving() && act(event), { passive: false });
  const [width, height] = ["width", "height"].map((side) => Number(picture.getAttribute(side)));
  const within = (part, most) => Math.round(Math.min(Math.max(part, 0), 1) * most);
  const placeOf = ({ clientX, clientY }) => {
    const box = screen.getBoundingClientRect();
    return { x: within((clientX - box.x) / box.width, width), y: within((clientY - box.y) / box.height, height) };
  };
  let touched;

  on("pointerdown", (event) => {
    if (event.button !== 0) return;
    screen.setPointerCapture(event.pointerId);
    if (event.pointerType === "touch") touched = placeOf(event);
    else send({ kind: "down", ...placeOf(event) });
  });
  on("pointermove", (event) => event.pointerType !== "touch" && send({ kind: "move", ...placeOf(event) }));
  on("pointerup", (event) => {
    if (event.button !== 0) return;
    if (event.pointerType !== "touch") return send({ kind: "up", ...placeOf(event) });
    const by = touched.y - placeOf(event).y;
    send(Math.abs(by) > TAP_PIXELS ? { kind: "scroll", by, ...touched } : { kind: "click", ...touched });
  });
  on("wheel", (event) => {
    event.preventDefault();
    send({ kind: "scroll", by: event.deltaY, ...placeOf(event) });
  });
  on("keydown", (event) => {
    if (event.key === "Escape" && event.shiftKey) return leave();
    const gesture = keyGesture(event);
    if (!gesture) return;
    event.preventDefault();
    send(gesture);
  });
  document.addEventListener("paste", (event) => {
    if (isDriving() && document.activeElement === screen) send({ kind: "text", value: event.clipboardData.getData("text") });
  });
}
