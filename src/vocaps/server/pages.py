"""The web page, the API reference and their files."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

from vocaps import viewer

_PAGE = Path(__file__).parent / "page"
# On Windows, `mimetypes` asks the registry, which often calls .js text/plain. Browsers then refuse to run it.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_FILES = {
    f"{prefix}/{path.name}": path
    for prefix, folder in (("page", _PAGE), ("viewer", viewer.STATIC))
    for path in folder.iterdir()
    if path.suffix in _MEDIA_TYPES
}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; media-src blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)


@router.get("/static/{name:path}")
async def static(name: str) -> Response:
    if name not in _FILES:
        raise HTTPException(404)
    return Response(_FILES[name].read_bytes(), headers=_HEADERS, media_type=_MEDIA_TYPES[_FILES[name].suffix])


@router.get("/")
async def page() -> Response:
    return await static("page/index.html")


# FastAPI's own documentation pages load scripts from another site.
@router.get("/docs")
async def docs() -> Response:
    return await static("page/docs.html")
