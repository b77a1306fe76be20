from pydantic import ByteSize, Field

from offshift_chassis.settings import Settings

GIB = 1024**3


class BackendSettings(Settings):
    sandbox_memory_bytes: ByteSize = Field(
        default=ByteSize(8 * GIB),
        ge=32 * 1024**2,
        description="The memory of one sandbox, `/dev/shm` included. It gets no swap.",
    )
    sandbox_processes: int = Field(
        default=4096, ge=32, le=2**22, description="The processes and threads of one sandbox."
    )
    sandbox_disk_bytes: ByteSize = Field(
        default=ByteSize(50 * GIB),
        gt=0,
        description="What one sandbox may write. A prebuild under an overlay does not count.",
    )
    disk_reserve_bytes: ByteSize = Field(
        default=ByteSize(2 * GIB), description="Free space that sandboxes must leave on the host."
    )
    docker_host: str = Field(
        default="unix:///var/run/docker.sock",
        pattern="^unix:///",
        description="The socket of this machine's Docker engine.",
    )
    docker_image: str = Field(
        default="buildpack-deps:bookworm", description="The image for Docker sandboxes whose project names none."
    )
