"""A2A as it is on the wire, with no SDK in between."""

import json

from offshift_contracts.ids import new_id

SUBMITTED, WORKING, ASKING = "TASK_STATE_SUBMITTED", "TASK_STATE_WORKING", "TASK_STATE_INPUT_REQUIRED"
COMPLETED, FAILED, CANCELED = "TASK_STATE_COMPLETED", "TASK_STATE_FAILED", "TASK_STATE_CANCELED"
NOT_FOUND, NOT_CANCELABLE, UNSUPPORTED, INVALID = -32001, -32002, -32004, -32602


def message(content, target=None, agent="shell", **fields):
    part = {"text": content} if isinstance(content, str) else {"data": content}
    metadata = {"metadata": {"target": str(target), "agent": agent}} if target else {}
    return {"messageId": new_id(), "role": "ROLE_USER", "parts": [part]} | metadata | fields


def state(task):
    return task["status"]["state"]


def words(task):
    return task["status"]["message"]["parts"][0]["text"]


def artifacts(task):
    return {each["name"]: each["parts"][0]["text"] for each in task.get("artifacts", ())}


class Wire:
    def __init__(self, stack, headers=None):
        self.stack, self.headers, self.heard = stack, headers or {}, ""

    def _request(self, method, params, headers=None):
        version = {} if "/" in method else {"A2A-Version": "1.0"}
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return {"json": body, "headers": version | self.headers | (headers or {})}

    def ask(self, method, **params):
        response = self.stack.api.post("/a2a", **self._request(method, params))
        assert response.status_code == 200, response.text
        self.heard += response.text
        return response.json()

    def result(self, method, **params):
        answer = self.ask(method, **params)
        assert "result" in answer, answer
        return answer["result"]

    def error(self, method, **params):
        return self.ask(method, **params)["error"]["code"]

    def send(self, sent, **configuration):
        return self.result("SendMessage", message=sent, configuration=configuration)["task"]

    def get(self, task):
        return self.result("GetTask", id=task["id"])

    def frames(self, method, after=None, **params):
        """Each frame's id and result. httpx ends lines wherever Unicode does."""
        request = self._request(method, params, None if after is None else {"Last-Event-ID": after})
        with self.stack.api.stream("POST", "/a2a/", **request) as response:
            assert response.headers["content-type"].startswith("text/event-stream"), response.read()
            lines = (line for line in response.iter_lines() if line and not line.startswith(":"))
            for line in lines:
                self.heard += (data := next(lines))
                assert line.startswith("id: ")
                yield line.removeprefix("id: "), json.loads(data.removeprefix("data: "))["result"]
