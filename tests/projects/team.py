"""A project on a real stack, and people to try it with."""

from offshift_contracts.ids import new_id


class Person:
    def __init__(self, stack, **roles):
        self.stack, self.name = stack, f"u{new_id()}"
        done(stack.api.post("/api/v1/users", json={"user": self.name}))
        self.token_id, self.token = done(stack.api.post(f"/api/v1/users/{self.name}/tokens")).json().values()
        self.headers = {"Authorization": f"Bearer {self.token}"}
        for project, role in roles.items():
            done(stack.api.put(f"/api/v1/projects/{project}/members/{self.name}", json={"role": role}))

    def call(self, method, path, body=None):
        return self.stack.api.request(method, f"/api/v1{path}", json=body, headers=self.headers)

    def cli(self, *arguments, **options):
        return self.stack.cli(*arguments, env={"OFFSHIFT_URL": self.stack.url, "OFFSHIFT_TOKEN": self.token}, **options)


def done(response):
    assert response.is_success, f"{response.status_code}: {response.text}"
    return response


def add_project(stack, repository, secrets=None, **settings):
    name = f"p{new_id()}"
    settings = {"repository": str(repository), "agent": "shell"} | settings
    done(stack.api.post("/api/v1/projects", json={"name": name, "settings": settings}))
    if secrets:
        done(stack.api.patch(f"/api/v1/projects/{name}/secrets", json={"values": secrets}))
    return name
