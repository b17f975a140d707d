#!/usr/bin/env python3
"""A stream's sink, which writes each batch to a file of its own in a folder.

    weir stream --source 'in/*.csv' --checkpoint state --foreach-batch examples/sink.py --arg out

After a crash weir may send a batch again, with the same id and rows. The file is
named for the id and appears in one step, so the second delivery changes nothing.
"""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path


def reply(*message: str | int) -> None:
    print(json.dumps(message), flush=True)


def rows(lines: Iterator[bytes]) -> Iterator[bytes]:
    """Yield a batch's rows, which are JSON objects. An array ends them."""
    for line in lines:
        if line.startswith(b"[") or not line.endswith(b"\n"):
            if line.startswith(b'["end"'):
                return
            break
        yield line
    sys.exit()  # weir has given the batch up, and nothing of it may be kept


def store(folder: Path, batch: int, lines: Iterator[bytes]) -> None:
    """Return once the batch would outlast a power cut."""
    unfinished = folder / ".unfinished"
    with unfinished.open("wb") as file:
        file.writelines(lines)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(folder / f"batch-{batch:06}.jsonl")
    descriptor = os.open(folder, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    lines = iter(sys.stdin.buffer)
    for line in lines:
        match json.loads(line):
            case ["weir", 1, {"protocol": "jsonl"}]:
                pass
            case ["begin", int(batch)]:
                try:
                    store(folder, batch, rows(lines))
                except OSError as error:
                    reply("error", batch, str(error))
                    return
                reply("ack", batch)
            case other:
                sys.exit(f"this sink speaks version 1 of jsonl, and got {other}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: weir stream ... --foreach-batch sink.py --arg FOLDER")
    main(Path(sys.argv[1]))
