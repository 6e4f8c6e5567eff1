#!/usr/bin/env python3
"""Follows a table of prices, and prints each version's total. It needs the package pyfabsync.

Run: replica.py [HOST:PORT/NAME [KEY_FILE [STATE_FOLDER]]]
"""

import sys

import pyfabsync


def follow(source: str = "127.0.0.1/prices", key_file: str | None = None,
           state_folder: str | None = None) -> None:
    with pyfabsync.Replica(source, key_file=key_file, state_folder=state_folder) as replica:
        seen = 0
        while True:
            try:
                view = replica.acquire(after=seen, timeout=2)
            except TimeoutError as waiting:
                if seen == 0:
                    print(waiting, file=sys.stderr)
                continue
            with view:
                total = sum(view.data[:view.size // 8 * 8].cast("q"))
            note = ", from before the restart" if view.is_unconfirmed else ""
            print(f"version {view.version}: total {total}{note}", flush=True)
            seen = view.serial


if __name__ == "__main__":
    try:
        follow(*sys.argv[1:4])
    except pyfabsync.Error as error:
        sys.exit(f"replica.py: {error}")
    except KeyboardInterrupt:
        pass
