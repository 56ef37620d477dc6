from typing import Annotated

from typer import Option

from vocaps.cli import options
from vocaps.errors import require_extra


def serve(
    port: Annotated[int, Option(min=0, max=65_535)] = 8000,
    host: Annotated[str, Option(help="Any address beyond loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(envvar="VOCAPS_TOKEN", help="What clients must send as a bearer token.")
    ] = None,
    max_upload_mb: Annotated[int, Option(min=1)] = 500,
    max_seconds: Annotated[int, Option(min=1, help="The longest upload or stream.")] = 14_400,
    max_streams: Annotated[int, Option(min=1, help="WebSocket streams open at once.")] = 32,
    max_queue: Annotated[int, Option(min=1, help="Uploads under way at once; more get a 503.")] = 16,
    model: options.ModelFile = None,
    jobs: options.Jobs = None,
    device: options.Device = "cpu",
) -> None:
    """Serve the HTTP API and the web page."""
    require_extra("serve", "vocaps serve")
    import vocaps
    from vocaps.server.limits import Limits
    from vocaps.server.run import run

    limits = Limits(max_upload_mb * 10**6, max_seconds, max_streams, max_queue)
    run(vocaps.load(model, device=device, jobs=jobs, max_seconds=max_seconds), host, port, token, limits)
