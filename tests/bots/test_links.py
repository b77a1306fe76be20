import re

from offshift_chassis.bots.settings import BotSettings
from offshift_chassis.bots.wording import fitted, secret_hint
from offshift_contracts.work import SavedWork
from offshift_publisher.github.wording import Wording
from tests.web.visiting import signed_in_client


def test_cut_text_a_pull_request_and_a_secret_question_link_to_the_session(stack, make_repository):
    session = stack.start(make_repository(), "true")
    link = BotSettings(public_url=f"{stack.url}/").link_to(session)
    saved = SavedWork.model_construct(title="Mend it", checkpoint=None, steps=())

    cut, body = fitted("word " * 1000, 500, session, link), Wording.of(session, saved, link).new_body(None)

    for text in (cut, body, secret_hint(session, link)):
        [address] = re.findall(r"http://[^\s)]+", text)
        with signed_in_client(stack) as client:
            assert f'data-session="/sessions/{session}"' in client.get(address).text
