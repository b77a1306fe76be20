import re

from offshift_chassis.bots.settings import BotSettings
from offshift_chassis.bots.wording import fitted
from offshift_contracts.work import SavedWork
from offshift_publisher.github.wording import Wording


def test_cut_text_and_a_pull_request_link_to_the_session(stack, make_repository):
    session = stack.start(make_repository(), "true")
    link = BotSettings(public_url=f"{stack.url}/").link_to(session)
    saved = SavedWork.model_construct(title="Mend it", checkpoint=None, steps=())

    for text in (fitted("word " * 1000, 500, session, link), Wording.of(session, saved, link).new_body(None)):
        [address] = re.findall(r"http://[^\s)]+", text)
        assert stack.api.get(address).json()["session"] == session
