"""Wires the evaluations service."""

from offshift_chassis.service import Service


async def start(service: Service) -> None:
    await service.bus.serve()
