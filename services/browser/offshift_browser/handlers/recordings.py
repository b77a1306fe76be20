"""The requests about recordings, which any replica answers."""

from offshift_browser.permission import Permissions
from offshift_browser.recordings import Recordings
from offshift_chassis.bus import Bus
from offshift_contracts import browser as requests
from offshift_contracts.message import Done


class Library:
    def __init__(self, recordings: Recordings, permissions: Permissions) -> None:
        self._recordings, self._permissions = recordings, permissions

    def register(self, bus: Bus) -> None:
        readers = {"gateway", "evaluations"}
        bus.on(requests.ListRecordings, self._list, senders=readers)
        bus.on(requests.GetRecording, self._get, senders=readers)
        bus.on(requests.ReadArtifact, self._read, senders=readers)
        bus.on(requests.DeleteRecording, self._delete, senders={"gateway"})

    async def _list(self, request: requests.ListRecordings, sender: str) -> requests.RecordingList:
        await self._permissions.require(request.person, "read_project", request.session)
        return requests.RecordingList(recordings=await self._recordings.of_session(request.session))

    async def _get(self, request: requests.GetRecording, sender: str) -> requests.RecordingView:
        summary, project_id = await self._recordings.find(request.recording)
        await self._permissions.require_in(request.person, "read_project", project_id, "recording")
        return await self._recordings.view(summary)

    async def _read(self, request: requests.ReadArtifact, sender: str) -> requests.ArtifactPiece:
        summary, project_id = await self._recordings.holder_of(request.artifact)
        await self._permissions.require_in(request.person, "read_project", project_id, "artifact")
        return await self._recordings.read(summary, request.artifact, request.offset)

    async def _delete(self, request: requests.DeleteRecording, sender: str) -> Done:
        _, project_id = await self._recordings.find(request.recording)
        await self._permissions.require_in(request.person, "manage_recordings", project_id, "recording")
        await self._recordings.delete(request.recording)
        return Done()
