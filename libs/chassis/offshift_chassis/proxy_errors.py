"""Keeping the password of a company's proxy out of an HTTP client's errors."""

import aiohttp


async def without_proxy_password(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """A client middleware. aiohttp's error quotes the proxy's whole address, and the proxy's page may too."""
    try:
        response = await send(request)
    except aiohttp.ClientHttpProxyError as error:
        status = error.status
    else:
        if (status := response.status) != 407:
            return response
        response.close()
    raise aiohttp.ClientConnectionError(f"the company's proxy answered {status}")
