"""axe-core, from the npm registry, kept outside the repository. `python -m tests.web.axe` installs it."""

import fcntl
import subprocess
from functools import cache

import platformdirs

VERSION = "4.10.3"
# A rule's faults have its impact, so the milder rules, which take much of the time, need not run.
RUN = """() => {
  const isSerious = (rule) => rule.enabled && ["serious", "critical"].includes(rule.impact)
  const runOnly = axe._audit.rules.filter((rule) => isSerious(rule) && !rule.tags.includes("experimental"))
  const options = { resultTypes: ["violations"], preload: false, selectors: false }
  return axe.run({ ...options, runOnly: runOnly.map((rule) => rule.id) }).then((found) => found.violations)
}"""


@cache
def axe_source():
    directory = platformdirs.user_cache_path("offshift-tests") / f"axe-core-{VERSION}"
    directory.mkdir(parents=True, exist_ok=True)
    script = directory / "node_modules/axe-core/axe.min.js"
    with (directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not script.exists():
            options = ["--prefix", directory, "--ignore-scripts", "--no-audit", "--no-fund", "--silent"]
            subprocess.run(["npm", "install", *options, f"axe-core@{VERSION}"], check=True)
    return script.read_text()


async def assert_accessible(page):
    """Nothing serious in light or dark, nor on a phone, where the page must also fit the screen's width."""
    if not await page.evaluate("'axe' in window"):
        await page.evaluate(axe_source())
    size = page.viewport_size
    for scheme, viewport in (("dark", {"width": 375, "height": 700}), ("light", size)):
        await page.emulate_media(color_scheme=scheme)
        await page.set_viewport_size(viewport)
        found = await page.evaluate(RUN)
        serious = [(each["id"], node["html"][:200], node["failureSummary"]) for each in found for node in each["nodes"]]
        assert not serious, f"{page.url} in {scheme}: {serious}"
        width = await page.evaluate("document.documentElement.scrollWidth")
        assert width <= viewport["width"], f"{page.url} is {width} px wide on a screen of {viewport['width']}"


if __name__ == "__main__":
    axe_source()
