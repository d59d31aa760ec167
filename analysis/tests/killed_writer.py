"""Write a report, and die at the step that the first argument names."""

import os
import resource
import signal
import sys
from pathlib import Path

from wcrt.report.files import write_atomically


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


step, path = sys.argv[1:]
if step == "write":
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
else:
    setattr(os, {"sync": "fsync", "rename": "replace", "after": "close"}[step], die)
write_atomically(Path(path), b"new" * 1000)
