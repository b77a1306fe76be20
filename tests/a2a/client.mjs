// Drives a server with the official JavaScript client, and prints what it saw. Run where the SDK is installed.
import { randomUUID } from "node:crypto";
import { Role, SendMessageRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

const { url, token, target, script } = JSON.parse(process.env.STORY);
const client = await new ClientFactory().createFromUrl(url);
const options = () => ({ serviceParameters: { Authorization: `Bearer ${token}` } });
const request = (text, fields, configuration) =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: Role.ROLE_USER, parts: [{ text }], ...fields },
    configuration,
  });
const state = (task) => TaskState[task.status.state];
const seen = {};

let asked;
for await (const { payload } of client.sendMessageStream(request(script, { metadata: { target } }), options())) {
  asked = payload.value;
}
seen.asked = [state(asked), asked.status.message.parts[0].content.value];
const ended = await client.sendMessage(request("yes", { taskId: asked.taskId }), options());
seen.ended = [state(ended), ended.artifacts[0].parts[0].content.value];

const long = request("sleep 600", { metadata: { target, agent: "shell" } }, { returnImmediately: true });
const { id } = await client.sendMessage(long, options());
for await (const { payload } of client.resubscribeTask({ id }, options())) {
  seen.cancelled ??= state(await client.cancelTask({ id }, options()));
  seen.resubscribed = state(payload.value);
}
console.log(JSON.stringify(seen));
