"""Puts load on a server with `wrk`."""

import json
import re
import subprocess
import tempfile
from collections.abc import Sequence

_MILLISECONDS = {"us": 1e-3, "ms": 1.0, "s": 1e3}


def wrk(port: int, path: str, values: Sequence[object], seconds: int, body: str = "") -> tuple[float, float]:
    """Requests per second, and the 99th percentile of latency in milliseconds.

    Each request has a random one of the `values` in place of each `%s`. With a `body` it is a POST.
    """
    texts = [json.dumps(text) for text in (path, body)]
    path, body = (f"(({text}):gsub('%%s', value))" if text != '""' else "" for text in texts)
    request = f"'POST', {path}, nil, {body}" if body else f"'GET', {path}"
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write(
            f"local values = {{{','.join(json.dumps(str(value)) for value in values)}}}\n"
            "request = function()\n"
            "  local value = values[math.random(#values)]\n"
            f"  return wrk.format({request})\n"
            "end"
        )
        script.flush()
        command = ["wrk", "-t1", "-c32", f"-d{seconds}s", "--timeout", "30s", "--latency", "-s", script.name]
        report = subprocess.check_output([*command, f"http://127.0.0.1:{port}"], text=True)
    if "Non-2xx" in report or "Socket errors" in report:
        raise RuntimeError(report)
    value, unit = re.search(r"99%\s+([\d.]+)(\w+)", report).groups()
    return float(re.search(r"Requests/sec:\s+([\d.]+)", report)[1]), float(value) * _MILLISECONDS[unit]
