#!/usr/bin/env python3
"""A scalar function, which makes a title fit for a URL.

    CREATE FUNCTION slugify(title text, max_length int) RETURNS text
    STRICT IMMUTABLE LANGUAGE external AS 'examples/slugify.py';

    SELECT slugify('Crème brûlée: a history', 20);
"""

import json
import re
import sys
import unicodedata
from collections.abc import Callable


def slugify(title: str, max_length: int) -> str:
    if max_length < 1:
        raise ValueError(f"max_length must be positive, not {max_length}")
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode()
    return "-".join(re.findall(r"[a-z0-9]+", plain.lower()))[:max_length].rstrip("-")


def serve(function: Callable[..., object]) -> None:
    """Answers each row with function's result. Its keys are the parameters' names."""
    _, version, _ = json.loads(sys.stdin.buffer.readline())
    if version != 1:
        sys.exit(f"protocol version {version} is not known")
    batch = 0
    for line in sys.stdin.buffer:
        match json.loads(line):
            case ["begin", int(number)]:
                batch = number
            case ["end", _]:
                print(json.dumps(["ack", batch]), flush=True)
            case dict(row):
                try:
                    print(json.dumps({"result": function(**row)}))
                except ValueError as error:
                    print(json.dumps(["error", batch, str(error)]), flush=True)
                    return


if __name__ == "__main__":
    serve(slugify)
