from pydantic import ByteSize, Field

from offshift_chassis.settings import Settings

GIB = 1024**3


class BackendSettings(Settings):
    sandbox_memory_bytes: ByteSize = Field(default=ByteSize(8 * GIB), ge=32 * 1024**2, description="Of one sandbox.")
    sandbox_processes: int = Field(default=4096, ge=32, le=2**22, description="Of one sandbox, threads included.")
    sandbox_disk_bytes: ByteSize = Field(default=ByteSize(50 * GIB), gt=0, description="What one sandbox may write.")
    disk_reserve_bytes: ByteSize = Field(default=ByteSize(2 * GIB), description="Free space kept from sandboxes.")
    docker_host: str = Field(
        default="unix:///var/run/docker.sock", pattern="^unix:///", description="The socket of this machine's engine."
    )
    docker_image: str = Field(default="buildpack-deps:bookworm", description="For projects that name no image.")
