"""The two ends of a job, for tests that run against each kind of database."""

from typing import Any

import pytest

KINDS = ["local", "postgresql", "sqlserver"]
REMOTE_KINDS = KINDS[1:]


def open_end(request: pytest.FixtureRequest, kind: str, role: str) -> Any:
    """A session in the source or the target. link_name is the job's setting for it.

    `stamp` and `text` are the server's names for those types.
    """
    if kind == "local":
        end = request.getfixturevalue("db").session()
    else:
        end = request.getfixturevalue({"postgresql": "pg_", "sqlserver": "ms_"}[kind] + role)
    end.kind = kind
    end.link_name = None if kind == "local" else role
    end.stamp = "datetime2(6)" if kind == "sqlserver" else "timestamp"
    end.text = "nvarchar(40)" if kind == "sqlserver" else "varchar(40)"
    return end
