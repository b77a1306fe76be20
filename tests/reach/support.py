import asyncio
from pathlib import Path

PORT = 8123
FILES = {
    "app.py": Path(__file__).with_name("app.py").read_text(),
    ".offshift/start.sh": f"exec python3 app.py {PORT}",
}


async def completed(stack, session):
    await asyncio.to_thread(stack.completed, session)
    return session
