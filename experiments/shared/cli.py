"""What every binary shares: help, messages in place of tracebacks, and a quiet TensorFlow."""

import atexit
import gc
import importlib
import io
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path

from absl import app, flags
from absl import logging as absl_logging

from common.errors import DivergedError, InputError
from common.files import is_vacant


def run(main: Callable[[], None]) -> None:
    """Parses the flags and calls `main`. A user's mistake ends in one message."""
    if {"--help", "-h", "--helpshort", "--helpfull"} & set(sys.argv[1:]):
        defined = flags.FLAGS.flags_by_module_dict()
        ours = [module for module in defined if not module.startswith("absl")]
        print(sys.modules["__main__"].__doc__, *map(flags.FLAGS.module_help, ours))
        print("\n  --flagfile: Reads further flags from a file, one to a line.")
        return
    if isinstance(sys.stdout, io.TextIOWrapper):  # Names may be in any alphabet.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    logging.getLogger("gzsl").handlers = [logging.StreamHandler()]
    logging.getLogger("gzsl").propagate = False
    logging.getLogger("gzsl").setLevel("INFO")
    # NumPy and SciPy each bring an OpenBLAS, whose idle threads spin and starve the other's.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    try:
        app.run(lambda _: _flushed(main), flags_parser=_parse)
    except (flags.Error, InputError, DivergedError) as error:
        sys.exit(f"gzsl: {error}")
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        sys.exit(f"gzsl: {error.strerror or error}{place}")
    except MemoryError:
        sys.exit("gzsl: out of memory.")
    except Exception as error:
        if type(error).__name__ != "ResourceExhaustedError":  # TensorFlow may not be imported.
            raise
        sys.exit(
            "gzsl: the device is out of memory. Lower batch_size, or set CUDA_VISIBLE_DEVICES=-1 "
            "to use the CPU."
        )
    except KeyboardInterrupt:
        say("\ngzsl: interrupted. Repeat the command to continue.")
        sys.exit(130)


def _parse(arguments: list[str]) -> None:
    if stray := flags.FLAGS(arguments)[1:]:
        raise InputError(f"{stray[0]!r} is not a flag. Write flags as --name=value.")


def _flushed(main: Callable[[], None]) -> None:
    main()
    sys.stdout.flush()


def say(message: str) -> None:
    """Progress goes to stderr, so that stdout holds only results."""
    print(message, file=sys.stderr, flush=True)


def start_tensorflow() -> None:
    """Imports TensorFlow, discarding what its C++ core prints before any setting can stop it."""
    is_quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0"
    os.environ["KERAS_BACKEND"] = "tensorflow"
    stderr, was_imported = os.dup(2), "tensorflow" in sys.modules
    gc.disable()  # The import makes a million lasting objects, which are no use to look through.
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno() if is_quiet else stderr, 2)
        tf = importlib.import_module("tensorflow")
        for gpu in () if was_imported else tf.config.list_physical_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)
    finally:
        if not was_imported:
            gc.freeze()
            atexit.register(gc.freeze)  # Nor is anything worth collecting at the end.
        gc.enable()
        os.dup2(stderr, 2)
        os.close(stderr)
    tf.get_logger().setLevel("ERROR")
    absl_logging.set_verbosity("error")  # absl would show every library's notes.


def existing(path: str | None, flag: str) -> Path:
    """The path that a required flag names."""
    if not path:
        raise InputError(f"--{flag} is required.")
    if not Path(path).expanduser().exists():
        raise InputError(f"--{flag}: {path} does not exist.")
    return Path(path).expanduser()


def vacant(path: str | None, flag: str = "out") -> Path:
    """A required output folder, which must not hold anything yet."""
    if not path:
        raise InputError(f"--{flag} is required.")
    folder = Path(path).expanduser().resolve()
    if folder.exists() and (not folder.is_dir() or not is_vacant(folder)):
        raise InputError(f"{path} already exists. Choose another --{flag}.")
    return folder


def check_replaceable(path: Path, opening: str) -> None:
    """Refuses to write over a file, unless it opens as those that this command writes do."""
    if path.exists():
        with path.open("rb") as file:
            start = file.read(len(opening))
        if start and start != opening.encode():
            raise InputError(f"{path} already exists, and is not this command's. Choose another.")
