// Writes each <time data-style> in the reader's own zone.
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const full = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

function ago(date) {
  const minutes = Math.trunc((date - Date.now()) / 60_000);
  if (minutes === 0) return "just now";
  if (Math.abs(minutes) < 60) return relative.format(minutes, "minute");
  if (Math.abs(minutes) < 24 * 60) return relative.format(Math.trunc(minutes / 60), "hour");
  return Math.abs(minutes) < 30 * 24 * 60 ? relative.format(Math.trunc(minutes / 1440), "day") : full.format(date);
}

function write(selector) {
  for (const time of document.querySelectorAll(selector)) {
    const date = new Date(time.dateTime);
    const isToday = date.toDateString() === new Date().toDateString();
    const { style } = time.dataset;
    time.title = full.format(date);
    time.textContent = style === "ago" ? ago(date) : style === "clock" && isToday ? clock.format(date) : time.title;
  }
}

const writeNew = () => write("time[data-style]:not([title])");
writeNew();
new MutationObserver(writeNew).observe(document.body, { childList: true, subtree: true });
setInterval(() => write("time[data-style=ago]"), 30_000);
