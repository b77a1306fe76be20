"""Posting a reply that the platform may turn down, so that it is neither lost in silence nor in the way for ever."""

from functools import lru_cache
from itertools import count

from offshift_chassis.bots import wording
from offshift_chassis.bots.platform import Declined, Platform, Post
from offshift_chassis.jobs import GiveUp

# At the pace of a reply's retries, these take about a minute and about an hour.
PLAIN_AFTER, GIVE_UP_AFTER = 9, 70
REMEMBERED_POSTS = 1000


class Sender:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        # Not a job's attempts, which count outages too. A restart only makes it more patient.
        self._declines = lru_cache(REMEMBERED_POSTS)(lambda post: count(1))

    async def send(self, post: Post) -> str | None:
        """The post or, if its content is not taken, a plain note under the same id that says where it is."""
        try:
            return await self._platform.post(post)
        except (Declined, GiveUp) as error:
            declines = next(self._declines(post.id))
            if isinstance(error, Declined) and declines < PLAIN_AFTER:
                raise
            if post.kind == "progress":
                raise GiveUp(str(error)) from None
        note = wording.untaken(post.outcome, post.session, post.link)
        try:
            return await self._platform.post(post.but(text=note, question=None, plan=()))
        except Declined as error:
            raise error if declines < GIVE_UP_AFTER else GiveUp(str(error)) from None
