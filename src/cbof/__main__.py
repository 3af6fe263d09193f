"""The `cbof` command's entry: one line for any mistake, and an exit that always happens."""

import logging
import os
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from cbof.runtime.errors import CbofError, missing_extra
from cbof.runtime.redaction import redacted


def main() -> NoReturn:
    logger = logging.getLogger("cbof")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False  # libraries give the root logger a handler of its own
    status = _run()
    if any(thread.daemon for thread in threading.enumerate()):
        # A thread stuck in a stalled stream would crash the interpreter's orderly shutdown.
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    sys.exit(status)


def _run() -> int:
    try:
        from cbof.cli import make_app

        app = make_app(next(iter(sys.argv[1:]), None))
        return app(prog_name="cbof", standalone_mode=False) or 0
    except KeyboardInterrupt:
        return 130
    except ModuleNotFoundError as error:
        if (cure := missing_extra(error)) is None:
            raise
        return _fail(cure)
    except CbofError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except Exception as error:
        if not hasattr(error, "format_message"):  # Typer does not export its usage errors' class
            raise
        return _fail(f"{redacted(error.format_message())} See `cbof --help`.", status=2)


def _fail(message: str, status: int = 1) -> int:
    print("cbof:", " ".join(message.splitlines()), file=sys.stderr)
    return status


if __name__ == "__main__":
    main()
