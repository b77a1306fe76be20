from offshift_cli.demo import shop as sample
from offshift_cli.demo.script import Call, Say
from offshift_cli.demo.shop_scripts import LIST_PRODUCTS
from tests.explorations.shop import Shop


def test_codex_and_opencode_explore_too_and_a_failed_sign_in_is_reported(stack, model, make_repository):
    shop = Shop(stack, model, make_repository(sample.FILES))
    form = {"do": "expect_visible", "role": "button", "name": "Sign in"}
    proposal = Call(LIST_PRODUCTS.tool, {**LIST_PRODUCTS.arguments, "steps": [form]})
    try:
        stack.cli("account", "set", shop.name, sample.LOGIN, input="not-the-password", check=True)
        for agent in ("codex", "opencode"):
            view = shop.closed(shop.explore(Call("browser_snapshot", {}), proposal, Say("Seen."), agent=agent))
            assert (view["ending"], view["steps_used"], view["candidates"][0]["confirmed"]) == ("finished", 1, True)
            assert view["notice"].startswith("The test account could not sign in")
    finally:
        shop.stop()
