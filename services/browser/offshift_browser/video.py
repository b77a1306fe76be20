"""A recording's pictures as a video that browsers play."""

import asyncio
import shutil
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from tempfile import NamedTemporaryFile

from offshift_chassis.spawning import run_program
from offshift_contracts.browser import HEIGHT, WIDTH
from offshift_contracts.problems import Refusal

VIDEO_TYPE = "video/mp4"
# Each picture lasts long enough to be seen, and a long pause is cut short.
FRAMES_A_SECOND, MOST_FRAMES_A_PICTURE = 2, 4

_READ = ("-v", "error", "-f", "mjpeg", "-framerate", str(FRAMES_A_SECOND), "-i", "pipe:")
_WRITE = (
    *("-vf", f"scale={WIDTH}:{HEIGHT}:out_range=tv,format=yuv420p", "-c:v", "libx264", "-preset", "superfast"),
    *("-threads", "1", "-movflags", "+faststart", "-f", "mp4", "-y"),
)


async def make_video(pictures: Sequence[tuple[datetime, bytes]]) -> bytes:
    if not (program := shutil.which("ffmpeg")):
        raise Refusal("video_unavailable", "videos need ffmpeg where the browser service runs: install it")
    gaps = [(later - earlier).total_seconds() for (earlier, _), (later, _) in pairwise(pictures)]
    repeats = [min(max(round(gap * FRAMES_A_SECOND), 1), MOST_FRAMES_A_PICTURE) for gap in gaps]
    frames = b"".join(
        data * times for (_, data), times in zip(pictures, [*repeats, MOST_FRAMES_A_PICTURE], strict=True)
    )
    # An MP4's index goes first, so that it plays while it loads, and that takes a file.
    with NamedTemporaryFile() as video:
        command = [program, *_READ, *_WRITE, video.name]
        ended = await run_program(command, stdin=frames, env={})
        if ended.returncode:
            raise Refusal("video_unavailable", f"ffmpeg failed: {ended.stderr.decode(errors='replace')[-500:]}")
        return await asyncio.to_thread(video.read)
