import json

from tests.bots.driver import BotDriver
from tests.bots.linear import webhooks
from tests.bots.linear.stand_in import CLIENT_ID, CLIENT_SECRET, LinearStandIn


def settings_for(stand_in):
    return {
        "linear_api_url": stand_in.url,
        "linear_client_id": CLIENT_ID,
        "linear_client_secret": CLIENT_SECRET,
        "linear_webhook_secret": webhooks.SECRET,
        "linear_projects": {"SHOP": "shop", "broken": "broken"},
    }


class Driver(BotDriver):
    name = "linear"

    def __init__(self, repositories):
        super().__init__(LinearStandIn(), repositories)

    def settings(self):
        return settings_for(self.stand_in)

    def account(self, sender):
        return webhooks.ACCOUNTS[sender]

    def new_thread(self, project="shop"):
        return self.stand_in.new_session(project.upper())

    def say(self, thread, text, sender="member"):
        is_first, thread.announced = not thread.announced, True
        return webhooks.signed((webhooks.created if is_first else webhooks.prompted)(thread, text, sender))

    def stop(self, thread):
        return webhooks.signed(webhooks.prompted(thread, "Stop", signal="stop"))

    def say_as_bot(self, thread, text):
        return webhooks.signed(webhooks.prompted(thread, text, "another app"))

    def forgeries(self, signed):
        event = json.loads(signed.body)
        return [webhooks.signed(event, secret="another secret"), webhooks.signed(event, age=90)]

    def again(self, signed):
        return webhooks.signed(json.loads(signed.body))

    def replies(self, thread):
        lasting = (each["content"] for each in list(thread.activities) if not each.get("ephemeral"))
        return [content["body"] for content in lasting if content["type"] != "action"]

    def progress(self, thread):
        return "\n".join(
            content.get("body") or content["parameter"] for content in thread.contents("thought", "action")
        )
