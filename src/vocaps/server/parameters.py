"""Reject unknown and repeated query parameters and form fields, which FastAPI would ignore."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from fastapi import Depends, Request
from starlette.datastructures import ImmutableMultiDict

from vocaps.errors import VocapsError


def restrict_parameters(query_names: Collection[str] = (), form_names: Collection[str] = ()) -> Any:
    """Return a route dependency that allows only `query_names` and `form_names`, each at most once."""

    async def check_request(request: Request) -> None:
        check_names(request.query_params, "query parameter", query_names, form_names)
        if form_names:
            check_names(await request.form(), "form field", form_names, query_names)

    return Depends(check_request)


def check_names(
    parameters: ImmutableMultiDict[str, Any],
    kind: str,
    valid_names: Collection[str],
    misplaced_names: Collection[str] = (),
) -> None:
    """Raise VocapsError if a name in `parameters` is repeated or is not in `valid_names`.

    Args:
        parameters: the request's query parameters or form fields.
        kind: "query parameter" or "form field".
        valid_names: the names that the route accepts as that kind.
        misplaced_names: the names that it accepts as the other kind.
    """
    problems = []
    for name, count in Counter(name for name, _ in parameters.multi_items()).items():
        if name in misplaced_names:
            expected_kind = "query parameter" if kind == "form field" else "form field"
            problems.append(f"{name!r} must be sent as a {expected_kind}, not as a {kind}")
        elif name not in valid_names:
            problems.append(f"unknown {kind} {name!r}")
        elif count > 1:
            problems.append(f"{kind} {name!r} must be sent once, not {count} times")
    if problems:
        raise VocapsError(f"{'; '.join(problems)}; valid {kind}s: {', '.join(sorted(valid_names)) or 'none'}")
