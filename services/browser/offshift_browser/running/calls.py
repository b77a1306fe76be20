"""Carrying out a tool call in a window."""

import asyncio
import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from playwright.async_api import Error
from pydantic import ValidationError

from offshift_browser import catalog
from offshift_browser.running import elements
from offshift_browser.running.filmed import Filmed
from offshift_browser.running.performing import reason_of, text_in
from offshift_browser.running.site import Failed
from offshift_chassis.bus import describe
from offshift_contracts.browser import Driven, RecordedStep
from offshift_contracts.ids import new_id
from offshift_contracts.steps import Element, Step
from offshift_contracts.tools import Image, ToolReply

CALL_SECONDS, SNAPSHOT_SECONDS = 41, 20
ANSWER_CHARACTERS = 40_000
_HUNG = "The page stopped responding, and was closed: navigate to go on."


async def carry_out(filmed: Filmed, tool: str, arguments: dict[str, Any]) -> Driven:
    call = _Call(filmed)
    try:
        if tool not in catalog.CALLS:
            raise Failed(f"there is no tool {tool}")
        async with asyncio.timeout(CALL_SECONDS):
            await filmed.window.begin_step()
            reply = await call.answer(catalog.CALLS[tool].model_validate(arguments))
    except ValidationError as error:
        reply = ToolReply(text=filmed.line(describe(error)), failed=True)
    except (Failed, Error, TimeoutError) as error:
        is_hung = not isinstance(error, Failed) and await filmed.window.close_if_hung()
        reply = ToolReply(text=_HUNG if is_hung else filmed.line(reason_of(error)), failed=True)
    if filmed.recorder.has_work:
        filmed.recorder.wake.set()
    return Driven(reply=reply, recording=filmed.recorder.id, steps=tuple(call.done), url=filmed.url)


class _Call:
    def __init__(self, filmed: Filmed) -> None:
        self._filmed, self._window = filmed, filmed.window
        self.done: list[RecordedStep] = []

    async def answer(self, call: catalog.Call) -> ToolReply:
        page = self._window.page
        match call:
            case catalog.Snapshot():
                return ToolReply(text=await self._snapshot(call.part))
            case catalog.Screenshot():
                return await self._picture()
            case catalog.Console():
                return await self._lines(self._window.console)
            case catalog.Network():
                return await self._lines(self._window.network)
            case catalog.Locator():
                element = await elements.of_ref(page, call.ref, self._window.snapshot)
                return ToolReply(text=self._filmed.line(element.model_dump_json(exclude_none=True)))
            case catalog.Scroll():
                await page.mouse.wheel(0, call.by)
                await page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")
                return await self._picture()
            case catalog.ClickAt():
                return await self._click_at(call)
            case catalog.Pdf():
                return await self._pdf()
            case catalog.Wait(text=str(text)):
                with suppress(Error):
                    await text_in(page, Element(), text).wait_for(timeout=max(call.seconds * 1000, 1))
        return await self._do(await self._steps(call))

    async def _steps(self, call: catalog.Call) -> list[Step]:
        element: dict[str, Any] = {}
        if isinstance(call, catalog.OnElement):
            found = await elements.of_ref(self._window.page, call.ref, self._window.snapshot) if call.ref else call
            element = found.model_dump(include=set(Element.model_fields))
        match call:
            case catalog.Navigate():
                return [Step(do="navigate", value=self._window.site.short(call.url))]
            case catalog.Back():
                return [Step(do="back")]
            case catalog.Click():
                return [Step(do="click", **element)]
            case catalog.Hover():
                return [Step(do="hover", **element)]
            case catalog.Type():
                enter = [Step(do="press", value="Enter")] if call.submit else []
                return [Step(do="type", value=call.value, **element), *enter]
            case catalog.Select():
                return [Step(do="select", value=call.value, **element)]
            case catalog.Check():
                return [Step(do="check" if call.checked else "uncheck", **element)]
            case catalog.Press():
                return [Step(do="press", value=call.key)]
            case catalog.Wait():
                return [
                    Step(do="expect_text", value=call.text)
                    if call.text
                    else Step(do="wait", value=f"{round(call.seconds, 2):g}")
                ]
            case catalog.VerifyText():
                return [Step(do="expect_text" if call.present else "expect_no_text", value=call.value)]
            case catalog.VerifyElement():
                return [Step(do="expect_visible" if call.visible else "expect_hidden", **element)]
            case catalog.VerifyValue():
                return [Step(do="expect_value", value=call.value, **element)]
            case catalog.VerifyUrl():
                return [Step(do="expect_url", value=self._window.site.short(call.value))]
        raise AssertionError(type(call))

    async def _do(self, steps: Iterable[Step]) -> ToolReply:
        for step in steps:
            self.done.append(last := await self._filmed.do(step))
            if last.error:
                break
        lines = [f"Failed: {each.error}" if each.error else f"Done: {each.step.describe()}" for each in self.done]
        if last.error or not last.step.is_check:
            try:
                lines.append(await self._snapshot())
            except Error:
                lines.append(_HUNG if await self._window.close_if_hung() else "The page is loading: take a snapshot.")
        return ToolReply(text="\n".join(lines), failed=bool(last.error))

    async def _snapshot(self, part: int = 1) -> str:
        window, masks = self._window, self._filmed.masks
        window.snapshot, cookies = await asyncio.gather(
            window.page.aria_snapshot(mode="ai", timeout=SNAPSHOT_SECONDS * 1000), window.context.cookies()
        )
        masks.learn_cookies(cookie.get("value", "") for cookie in cookies)
        text = masks.scrub(window.snapshot)
        lines = [*map(self._filmed.line, window.notices), f"Page: {self._filmed.url}"]
        window.notices.clear()
        if window.status >= 400:
            lines.append(f"Status: {window.status}")
        if (parts := math.ceil(len(text) / ANSWER_CHARACTERS)) > 1:
            lines.append(f"Part {part} of {parts}; browser_snapshot gives the others.")
        return "\n".join([*lines, text[(part - 1) * ANSWER_CHARACTERS : part * ANSWER_CHARACTERS]])

    async def _picture(self) -> ToolReply:
        image = Image(media_type="image/jpeg", data=await self._filmed.camera.take_with_inputs())
        return ToolReply(text=f"Page: {self._filmed.url}", images=(image,))

    async def _lines(self, lines: Iterable[str]) -> ToolReply:
        self._filmed.masks.learn_cookies(cookie.get("value", "") for cookie in await self._window.context.cookies())
        return ToolReply(text="\n".join(map(self._filmed.line, lines))[-ANSWER_CHARACTERS:] or "Nothing yet.")

    async def _click_at(self, call: catalog.ClickAt) -> ToolReply:
        """A position does not replay, so what is recorded is a click on the element there."""
        page = self._window.page
        there = await page.evaluate_handle("([x, y]) => document.elementFromPoint(x, y)", [call.x, call.y])
        if not (handle := there.as_element()):
            raise Failed("nothing is there")
        element = await elements.of_handle(page, handle, {})
        await page.mouse.click(call.x, call.y)
        await self._window.settle()
        self.done.append(await self._filmed.note(Step(do="click", **dict(element))))
        return await self._picture()

    async def _pdf(self) -> ToolReply:
        await self._filmed.camera.require_no_secret()
        artifact = new_id()
        if not self._filmed.recorder.keep(artifact, "application/pdf", await self._window.page.pdf()):
            raise Failed("the recording has reached its size limit")
        return ToolReply(text=f"Saved. People get it from offshift at /api/v1/artifacts/{artifact}")
