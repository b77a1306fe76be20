"""What every bot shares. A bot is a `Platform`, which only translates, and these two modules:

    offshift_<name>.service   async def start(service): await Bot(service, settings, database, platform).start(port)
    offshift_<name>.checkup   async def check() -> str: one line for `offshift doctor`, or raise `Misconfigured`

In:   HTTP ─▶ `receive` (verify) ─▶ stored and acknowledged ─▶ `read` ─▶ person ─▶ `opening` ─▶ the sessions service
Out:  progress, questions, answers, refusals ─▶ stored ─▶ `find` (after any doubt) ─▶ `post`

Each way keeps a thread's order, and repeats a step until it is done. `platform.py` says what each method must do.
`Bot.accept` stores a delivery that came another way, such as by a socket or a sweep.
`calling.client` makes the HTTP client that a bot calls its platform with.
"""
