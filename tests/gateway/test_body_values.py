from offshift_gateway.entrance import MOST_VALUES
from tests.gateway.test_requests import NEW, problem


async def test_a_body_of_too_many_values_is_refused_and_a_prompt_s_commas_are_none(api):
    many = NEW | {str(number): 0 for number in range(MOST_VALUES)}
    assert problem(await api.post("/sessions", json=many)) == (413, "body_too_large")
    assert (await api.post("/sessions", json=NEW | {"prompt": '# "a", [' * MOST_VALUES})).status_code == 201
