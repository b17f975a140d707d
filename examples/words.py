#!/usr/bin/env python3
"""A program for transform, which gives a row for each word of a text.

    SELECT * FROM transform((SELECT 1 AS id, 'To be' AS body), 'examples/words.py', '--lower') AS t(id bigint, word text);
"""

import json
import sys


def main(lower: bool) -> None:
    _, version, _ = json.loads(sys.stdin.buffer.readline())
    if version != 1:
        sys.exit(f"protocol version {version} is not known")
    for line in sys.stdin.buffer:
        match json.loads(line):
            case ["end", batch]:
                print(json.dumps(["ack", batch]), flush=True)
            case {"id": key, "body": str(body)}:
                for word in (body.lower() if lower else body).split():
                    print(json.dumps({"id": key, "word": word}))


if __name__ == "__main__":
    main("--lower" in sys.argv[1:])
