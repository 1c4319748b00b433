"""The one module that imports Kuzu. It runs as a script, answering one line of JSON with another.

A damaged file can crash Kuzu, and some queries ignore its time limit, so it never shares maf's process.
"""

import contextlib
import json
import os
import resource
import signal
import sys
from typing import Any

import kuzu

_GIB = 2**30
_LIMITS: dict[str, Any] = {"buffer_pool_size": _GIB, "max_db_size": 4 * _GIB, "max_num_threads": 2}


def serve() -> None:
    database = connection = None
    for line in sys.stdin:
        request = json.loads(line)
        # Ends this process even if maf was killed meanwhile.
        signal.setitimer(signal.ITIMER_REAL, request["seconds"])
        reply: dict[str, Any] = {"columns": [], "rows": []}
        try:
            if "cypher" in request and connection:
                reply = _answer(connection, request)
            else:
                if connection and database:
                    connection.close()
                    database.close()
                database = connection = None
                if "open" in request:
                    database = kuzu.Database(request["open"], **request["options"], **_LIMITS)
                    connection = kuzu.Connection(database)
            text = json.dumps(reply, default=str)
        except Exception as error:
            text = json.dumps({"error": str(error) or type(error).__name__})
        signal.setitimer(signal.ITIMER_REAL, 0)
        print(text, flush=True)


def warm_up() -> None:
    """Kuzu's first write takes several times as long as later ones, so it is made while maf still works."""
    with kuzu.Database(":memory:", **_LIMITS) as database, kuzu.Connection(database) as connection:
        connection.execute("CREATE NODE TABLE Item(id STRING PRIMARY KEY, label STRING)")
        connection.execute("UNWIND $rows AS r MERGE (n:Item {id: r.id}) SET n.label = r.id", {"rows": [{"id": "a"}]})


def _answer(connection: kuzu.Connection, request: dict[str, Any]) -> dict[str, Any]:
    if request["readOnly"]:
        connection.execute("BEGIN TRANSACTION READ ONLY")
    try:
        result = connection.execute(request["cypher"], request["parameters"])
        assert not isinstance(result, list)
        rows = result.get_all() if request["limit"] is None else result.get_n(request["limit"])
        reply = {"columns": result.get_column_names(), "rows": rows}
        result.close()
        return reply
    finally:
        if request["readOnly"]:
            with contextlib.suppress(RuntimeError):  # An error has ended the transaction already.
                connection.execute("ROLLBACK")


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError, OSError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (10 * _GIB, 10 * _GIB))
    with contextlib.suppress(RuntimeError):  # The first request meets the same fault, and reports it.
        warm_up()
    serve()
    os._exit(0)
